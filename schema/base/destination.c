#include "schema/base/destination.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/home.h"

#define MOST_LINKS 40 /* as in Linux */

static const char *const log_suffixes[] = {"-wal", "-shm", "-journal"};

static char *resolve_folder(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real = realpath(folder, NULL);
    return real ? g_build_filename(real, name, NULL) : g_canonicalize_filename(path, NULL);
}

char *destination_resolve(const char *path)
{
    char *place = resolve_folder(path);
    for (int links = 0; links < MOST_LINKS; links++) {
        g_autofree char *target = g_file_read_link(place, NULL);
        if (!target)
            break;
        g_autofree char *folder = g_path_get_dirname(place);
        g_autofree char *next =
            g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, NULL);
        g_free(place);
        place = resolve_folder(next);
    }
    return place;
}

int destination_check(const char *path, struct error *err)
{
    if (!*path)
        return fail(err, ERR_INPUT, "the name of the file to write is empty");
    g_autofree char *place = destination_resolve(path);
    for (size_t i = 0; i < G_N_ELEMENTS(log_suffixes); i++)
        if (g_str_has_suffix(place, log_suffixes[i]))
            return fail(err, ERR_INPUT, "%s would be taken for a database's log; give another name",
                        path);
    g_autofree char *folder = g_path_get_dirname(place);
    g_autofree char *home = g_path_get_dirname(folder);
    if (g_str_has_suffix(folder, "/keys") && home_is_at(home))
        return fail(err, ERR_INPUT, "%s is among a home's keys; give another place", path);
    return 0;
}

int destination_check_new(const char *path, struct error *err)
{
    if (destination_check(path, err) < 0)
        return -1;
    if (g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
        return fail(err, ERR_INPUT, "%s exists already; give a new name", path);
    for (size_t i = 0; i < G_N_ELEMENTS(log_suffixes); i++) {
        g_autofree char *log = g_strconcat(path, log_suffixes[i], NULL);
        if (g_file_test(log, G_FILE_TEST_EXISTS))
            return fail(err, ERR_INPUT,
                        "%s is left from another database, and would damage this one; remove it, "
                        "or give a new name",
                        log);
    }
    return 0;
}

static int write_in_place(const char *path, struct bytes contents, struct error *err)
{
    FILE *file = fopen(path, "ae");
    if (!file)
        return fail(err, ERR_INPUT, "%s: %s", path, g_strerror(errno));
    bool is_written = fwrite(contents.data, 1, contents.size, file) == contents.size;
    if (fclose(file) == 0 && is_written)
        return 0;
    int cause = errno;
    G_GNUC_UNUSED int fails_for_a_pipe = truncate(path, 0);
    return fail(err, ERR_HOST, "%s: %s", path, g_strerror(cause));
}

int destination_write(const char *path, struct bytes contents, struct error *err)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (g_str_has_suffix(path, "/"))
        return fail(err, ERR_INPUT, "%s names a folder; give the name of a file", path);
    if (exists && (!S_ISREG(old.st_mode) || old.st_size == 0))
        return write_in_place(path, contents, err);
    g_autofree char *place = destination_resolve(path);
    g_autofree char *folder = g_path_get_dirname(place);
    if (access(exists ? place : folder, W_OK) < 0)
        return fail(err, ERR_INPUT, "%s: %s", path, g_strerror(errno));
    GError *cause = NULL;
    if (!g_file_set_contents_full(place, contents.data, (gssize)contents.size,
                                  G_FILE_SET_CONTENTS_CONSISTENT,
                                  exists ? (int)(old.st_mode & ACCESSPERMS) : DEFFILEMODE, &cause))
        return fail_glib(err, ERR_HOST, cause);
    return 0;
}
