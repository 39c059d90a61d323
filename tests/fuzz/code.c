/* What comes with users' code: the bundle of its files, and the log of the libraries it loaded. */
#include <string.h>

#include "agent/runner/swaps.h"
#include "schema/stack/folder.h"
#include "schema/wire/bundle.h"
#include "tests/fuzz/fuzz.h"

#define OURS "/nonexistent/stack/"

static void add_bundle(struct corpus *corpus, struct bundled_file *files, size_t count)
{
    g_autoptr(GBytes) encoded = bundle_encode(&(struct bundle){files, count});
    corpus_add(corpus, g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded));
}

static void add_bundles(struct corpus *corpus)
{
    struct bundled_file files[] = {
        {"test.py", false, {"import lib\n", strlen("import lib\n")}},
        {"lib/./.a/b..c", true, {"", 0}},
        {".../x", false, {"x", 1}},
    };
    for (size_t count = 0; count <= G_N_ELEMENTS(files); count++)
        add_bundle(corpus, files, count);
}

/* Accepted or not, a bundle writes nothing beside its folder. */
static int check_bundle(struct bytes input, struct arena *arena, struct error *err)
{
    const char *outside = fuzz_scratch_path("outside", arena);
    int rc = bundle_unpack(fuzz_scratch_file("bundle", input, arena),
                           arena_printf(arena, "%s/code", outside), err);
    g_autoptr(GDir) listing = g_dir_open(outside, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_assert_cmpstr(name, ==, "code");
    folder_remove(outside);
    return rc;
}

const struct fuzz_target fuzz_bundle = {
    .name = "bundle", .add_seeds = add_bundles, .check = check_bundle, .cost = 2};

static void add_audit_logs(struct corpus *corpus)
{
    static const char *const seeds[] = {
        "m\t" OURS "libcublas.so.12\t\n"
        "m\t" OURS "libcublasLt.so.12\t\n"
        "b\t" OURS "libcublasLt.so.12\t" OURS "libcublas.so.12\n"
        "b\t" OURS "libcublas.so.12\t\n",
        "a\tlibcublas.so.11\t\n"
        "m\t/nonexistent/own/libcusolver.so.11\t\n"
        "m\t/nonexistent/driver/libcuda.so.1\t\n"
        "b\t" OURS "libcublasLt.so.12\t\n",
    };
    corpus_add_texts(corpus, seeds, G_N_ELEMENTS(seeds));
}

/* No log is refused, so one that shows no use of the stack stands for the other way out. */
static int check_audit_log(struct bytes input, struct arena *arena, struct error *err)
{
    struct library libraries[] = {
        {.name = "cublaslt", .version = "12.4.5", .path = OURS "libcublasLt.so.12"},
        {.name = "cublas", .version = "12.4.5", .path = OURS "libcublas.so.12"},
    };
    const size_t count = G_N_ELEMENTS(libraries);
    const struct stack stack = {
        .backend = BACKEND_CUDA, .libraries = libraries, .n_libraries = count};
    const struct environment whole = {
        .device = {.libcuda = "550.54", .libcuda_path = "/nonexistent/driver/libcuda.so.1"},
        .libraries = libraries,
        .n_libraries = count,
    };
    struct usage usage;
    const char *path = fuzz_scratch_file("log", input, arena);
    g_assert_cmpint(swaps_read_usage(path, &whole, &stack, NULL, arena, &usage, err), ==, 0);
    /* Only the stack's own file may pass for a library of the stack. */
    for (size_t i = 0; i < usage.environment.n_libraries; i++) {
        const struct library *found = &usage.environment.libraries[i];
        const struct library *ours = stack_library(&stack, found->name);
        g_assert_true(!ours || strcmp(ours->path, found->path) == 0);
    }
    g_assert_true(!usage.used_stack || memmem(input.data, input.size, OURS, strlen(OURS)));
    return usage.used_stack ? 0 : fail(err, ERR_INPUT, "no library of the stack was bound");
}

const struct fuzz_target fuzz_audit_log = {
    .name = "audit_log", .add_seeds = add_audit_logs, .check = check_audit_log, .cost = 5};
