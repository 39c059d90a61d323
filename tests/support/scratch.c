#include "tests/support/scratch.h"

#include "schema/stack/folder.h"
#include "tests/support/check.h"

char *scratch_new(void)
{
    char *path = g_dir_make_tmp("gpufarm-XXXXXX", NULL);
    assert_non_null(path);
    return path;
}

void scratch_remove(char *path)
{
    folder_remove(path);
    g_free(path);
}
