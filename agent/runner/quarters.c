#include "agent/runner/quarters.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/child.h"
#include "schema/base/confine.h"
#include "schema/base/text.h"
#include "schema/stack/files.h"
#include "schema/stack/folder.h"
#include "schema/stack/python.h"
#include "schema/wire/bundle.h"

#define CODE_FOLDER "code"
#define TEMPORARY_FOLDER "tmp"

static void add_folder_of(GStrvBuilder *paths, const char *file)
{
    if (text_empty(file))
        return;
    g_autofree char *folder = g_path_get_dirname(file);
    g_strv_builder_add(paths, folder);
}

/* Only these parts of its prefix, which may be someone's home. */
static void add_python_prefix(GStrvBuilder *paths, const char *python)
{
    static const char *const parts[] = {"bin", "lib", "lib64", "include", "targets", "pyvenv.cfg"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *bin = g_path_get_dirname(python);
        g_autofree char *prefix = g_path_get_dirname(bin);
        g_autofree char *part = g_build_filename(prefix, parts[i], NULL);
        g_strv_builder_add(paths, part);
    }
}

/* A virtual environment's interpreter is a link into the installation that it was made from. */
static void add_python(GStrvBuilder *paths, const struct stack *stack)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    g_autofree char *helper = program_path(PROGRAM_PYTHON_HELPER);
    struct error reported_later;
    const char *python = python_of_stack(stack, arena, &reported_later);
    add_folder_of(paths, helper);
    if (!python)
        return;
    add_python_prefix(paths, python);
    add_python_prefix(paths, path_resolved(python, arena));
}

static GStrv readable_paths(const struct runner_setup *setup)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autofree char *runner = program_path(PROGRAM_RUNNER);
    add_folder_of(paths, runner);
    if (setup->code->kind == CODE_PYTHON)
        add_python(paths, &setup->stack);
    add_folder_of(paths, setup->device.libcuda_path);
    for (size_t i = 0; i < setup->stack.n_libraries; i++)
        add_folder_of(paths, setup->stack.libraries[i].path);
    for (size_t i = 0; i < setup->rules.n_readable; i++)
        g_strv_builder_add(paths, setup->rules.readable[i]);
    return g_strv_builder_end(paths);
}

/* Blobs and cached hashes cannot be listed, so code reads only those whose names it was given. */
static int confine(const struct runner_setup *setup, const char *folder, struct error *err)
{
    const struct home home = {.path = (char *)setup->rules.home};
    g_auto(GStrv) readable = readable_paths(setup);
    g_autofree char *blobs = home_path(&home, BLOB_FOLDER);
    g_autofree char *fetched = home_path(&home, FETCHED_BLOB_FOLDER);
    g_autofree char *hashes = g_build_filename(setup->cache_folder, "sha256", NULL);
    const struct confinement confinement = {
        .hidden = home.path,
        .readable = (const char *const *)readable,
        .openable = (const char *const[]){blobs, fetched, hashes, NULL},
        .writable = folder,
    };
    return confine_self(&confinement, err);
}

int quarters_enter(const struct runner_setup *setup, struct error *err)
{
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *temporary = g_build_filename(folder, TEMPORARY_FOLDER, NULL);
    if (setup->rules.confined && confine(setup, folder, err) < 0)
        return -1;
    if (mkdir(temporary, S_IRWXU) < 0)
        return fail(err, ERR_HOST, "%s: %s", temporary, g_strerror(errno));
    g_setenv("TMPDIR", temporary, TRUE);
    if (setup->rules.confined)
        g_setenv("HOME", temporary, TRUE);
    return 0;
}

int quarters_unpack(const struct runner_setup *setup, struct error *err)
{
    g_autofree char *folder = g_canonicalize_filename("../" CODE_FOLDER, g_get_tmp_dir());
    g_autofree char *bundle = blob_find(setup->rules.home, setup->code->hash);
    folder_remove(folder);
    if (bundle_unpack(bundle, folder, err) < 0)
        return error_prefix(err, "unpacking %s", setup->code->name);
    g_setenv("PWD", folder, TRUE);
    return chdir(folder) < 0 ? fail(err, ERR_HOST, "%s: %s", folder, g_strerror(errno)) : 0;
}
