/* The environment that this process has mapped. Copies of libm stand in for nvJitLink, whose
 * version is read from its file's name. */
#include "tests/support/check.h"

#include <dlfcn.h>

#include "agent/runner/layout.h"
#include "agent/runner/load.h"
#include "agent/runner/mapped.h"
#include "schema/base/blob.h"
#include "schema/stack/files.h"
#include "schema/stack/folder.h"

#define ORACLE 7

struct fixture {
    struct arena *arena;
    const char *folder;
    struct runner_setup setup;
    struct library library;
    struct stack stack;
    struct mapped *mapped;
};

static const char *plant_library(struct fixture *fixture, const char *name)
{
    const char *source = loader_find("libm.so.6", &(struct probe_report){0}, fixture->arena);
    const char *path = arena_printf(fixture->arena, "%s/%s", fixture->folder, name);
    g_autofree char *contents = NULL;
    gsize size;
    assert_true(g_file_get_contents(source, &contents, &size, NULL));
    assert_true(g_file_set_contents(path, contents, (gssize)size, NULL));
    return path;
}

static int set_up(void **state)
{
    struct arena *arena = arena_new();
    struct fixture *fixture = *state = ARENA_NEW(arena, struct fixture, 1);
    g_autofree char *folder = g_dir_make_tmp("gpufarm-XXXXXX", NULL);
    *fixture = (struct fixture){.arena = arena, .folder = path_resolved(folder, arena)};
    fixture->library = (struct library){.name = "nvjitlink", .version = "12.4.127"};
    fixture->library.path = plant_library(fixture, "libnvJitLink.so.12.4.127");
    fixture->stack = (struct stack){.name = "mine",
                                    .backend = BACKEND_CUDA,
                                    .cuda = "12.4",
                                    .libraries = &fixture->library,
                                    .n_libraries = 1};
    static struct pair set_by_job = {"OMP_NUM_THREADS", "3"};
    fixture->setup = (struct runner_setup){.device.backend = BACKEND_CUDA,
                                           .variables = &set_by_job,
                                           .n_variables = 1,
                                           .cache_folder = fixture->folder};
    g_setenv(set_by_job.name, set_by_job.value, TRUE);
    g_setenv("NVIDIA_TF32_OVERRIDE", "0", TRUE);
    g_setenv("OPENBLAS_NUM_THREADS", "2", TRUE);
    fixture->mapped = mapped_new(&fixture->setup, &fixture->stack, ORACLE);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    mapped_free(fixture->mapped);
    folder_remove(fixture->folder);
    arena_free(fixture->arena);
    return 0;
}

static void assert_refused(struct fixture *fixture, const char *reason)
{
    struct error err;
    assert_null(mapped_environment(fixture->mapped, &err));
    assert_contains(err.text, reason);
}

static void a_stack_must_be_loaded_to_count(void **state)
{
    assert_refused(*state, "is not loaded");
}

static void the_environment_is_what_was_mapped(void **state)
{
    struct fixture *fixture = *state;
    struct error err;
    char sha256[SHA256_TEXT_SIZE];
    assert_succeeds(sha256_of_file(fixture->library.path, sha256, &err), err);
    assert_succeeds(stack_load(&fixture->stack, &err), err);
    const struct environment *found = mapped_environment(fixture->mapped, &err);
    check_that(found, "%s\n", err.text);
    assert_int_equal(found->n_libraries, 1);
    assert_string_equal(found->libraries[0].version, "12.4.127");
    assert_string_equal(found->libraries[0].sha256, sha256);
    assert_int_equal(found->oracle, ORACLE);
    assert_ptr_equal(mapped_environment(fixture->mapped, &err), found);
}

static void a_card_has_its_own_variables_and_the_jobs(void **state)
{
    struct fixture *fixture = *state;
    struct error err;
    const struct environment *found = mapped_environment(fixture->mapped, &err);
    check_that(found, "%s\n", err.text);
    const struct pair *variables = found->variables;
    assert_string_equal(pairs_find(variables, found->n_variables, "NVIDIA_TF32_OVERRIDE"), "0");
    assert_string_equal(pairs_find(variables, found->n_variables, "OMP_NUM_THREADS"), "3");
    assert_null(pairs_find(variables, found->n_variables, "OPENBLAS_NUM_THREADS"));
}

static void a_library_from_outside_is_refused(void **state)
{
    struct fixture *fixture = *state;
    void *stranger = dlopen(plant_library(fixture, "libcusparse.so.12"), RTLD_NOW);
    assert_non_null(stranger);
    assert_refused(fixture, "mixed libraries: the stack has no cusparse");
    dlclose(stranger);
}

static void a_replaced_library_is_refused(void **state)
{
    struct fixture *fixture = *state;
    plant_library(fixture, "libnvJitLink.so.12.4.127");
    assert_refused(fixture, "was replaced on disk");
}

int main(void)
{
    /* They are steps in the life of one process. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_must_be_loaded_to_count),
        cmocka_unit_test(the_environment_is_what_was_mapped),
        cmocka_unit_test(a_card_has_its_own_variables_and_the_jobs),
        cmocka_unit_test(a_library_from_outside_is_refused),
        cmocka_unit_test(a_replaced_library_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
