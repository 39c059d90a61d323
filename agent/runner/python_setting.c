#include "agent/runner/python_setting.h"

#include "agent/runner/digest.h"
#include "agent/runner/load.h"
#include "agent/runner/mapped.h"
#include "agent/runner/maps.h"
#include "agent/runner/swaps.h"
#include "kernels/cuda/stall_ptx.h"
#include "kernels/harness/harness.h"
#include "schema/base/file.h"
#include "schema/stack/python.h"

/* Libraries that no stack has, and that decide what a framework computes. */
static const struct pair framework_libraries[] = {
    {"openblas", "libscipy_openblas*"}, {"mkl", "libmkl_rt.so*"}, {"cudnn", "libcudnn.so*"},
    {"cufft", "libcufft.so*"},          {"nccl", "libnccl.so*"},
};

struct python_setting {
    const struct runner_setup *setup;
    struct arena *arena;
    struct stack no_stack;
    struct mapped *mapped; /* of this process */
    const char *log_path;  /* the auditor's; NULL if nothing is swapped in */
    const struct library *packages;
    size_t n_packages;
    GHashTable *known; /* the rows of the files that were seen, by path */
    const struct environment *environment;
    bool went_unused;
    const char *misfit;
};

static int equip(struct python_setting *setting, struct error *err)
{
    const struct runner_setup *setup = setting->setup;
    const struct stack *stack = &setup->stack;
    if (python_keeps_own_libraries(stack)) {
        setting->no_stack = (struct stack){.name = stack->name, .backend = stack->backend};
        stack = &setting->no_stack;
    } else {
        g_autofree char *path = g_canonicalize_filename("../libraries.log", g_get_tmp_dir());
        setting->log_path = arena_text(setting->arena, path);
        if (file_write_private(path, (struct bytes){"", 0}, err) < 0)
            return -1;
    }
    setting->mapped = mapped_new(setup, stack, harness_oracle_revision());
    if (stack_load(stack, err) < 0)
        return -1;
    const struct environment *own = mapped_environment(setting->mapped, err);
    setting->environment = own ? record_copy(&environment_type, own, setting->arena) : NULL;
    return own ? 0 : -1;
}

struct python_setting *python_setting_new(const struct runner_setup *setup, struct error *err)
{
    struct arena *arena = arena_new();
    struct python_setting *setting = ARENA_NEW(arena, struct python_setting, 1);
    *setting = (struct python_setting){
        .setup = setup, .arena = arena, .known = g_hash_table_new(g_str_hash, g_str_equal)};
    if (equip(setting, err) < 0)
        g_clear_pointer(&setting, python_setting_free);
    return setting;
}

void python_setting_free(struct python_setting *setting)
{
    g_clear_pointer(&setting->mapped, mapped_free);
    g_hash_table_destroy(setting->known);
    arena_free(setting->arena);
}

char **python_setting_variables(const struct python_setting *setting)
{
    const struct runner_setup *setup = setting->setup;
    enum backend backend = setup->device.backend;
    char **variables = g_get_environ();
    variables = g_environ_setenv(variables, "GPUFARM_DEVICE", backend_names[backend], TRUE);
    variables = g_environ_setenv(variables, "PYTHONHASHSEED", "0", TRUE);
    /* JAX would otherwise take most of the card, which it shares with its rivals and the oracle. */
    variables = g_environ_setenv(variables, "XLA_PYTHON_CLIENT_PREALLOCATE", "false", FALSE);
    if (backend == BACKEND_CPU) {
        variables = g_environ_setenv(variables, "CUDA_VISIBLE_DEVICES", "", TRUE);
        variables = g_environ_setenv(variables, "JAX_PLATFORMS", "cpu", TRUE);
    } else {
        variables = g_environ_setenv(variables, "GPUFARM_STALL_PTX", stall_ptx, TRUE);
    }
    return setting->log_path ? swaps_add_variables(variables, &setup->stack, setting->log_path)
                             : variables;
}

void python_setting_add_packages(struct python_setting *setting, const struct library *packages,
                                 size_t n_packages)
{
    setting->packages = packages;
    setting->n_packages = n_packages;
}

/* NULL for a file that is not worth recording. */
static const char *name_of_file(const char *path, enum backend backend)
{
    const struct kind *kind = kind_of_file(path);
    if (kind && kind->component == COMPONENT_COMPAT)
        return backend == BACKEND_CUDA && strcmp(kind->name, "libcuda") == 0 ? kind->name : NULL;
    for (size_t i = 0; !kind && i < G_N_ELEMENTS(framework_libraries); i++)
        if (g_pattern_match_simple(framework_libraries[i].value, strrchr(path, '/') + 1))
            return framework_libraries[i].name;
    return kind ? kind->name : NULL;
}

static const char *version_of_file(struct python_setting *setting, const char *path)
{
    const struct stack *stack = &setting->setup->stack;
    for (size_t i = 0; i < stack->n_libraries; i++)
        if (strcmp(stack->libraries[i].path, path) == 0)
            return stack->libraries[i].version;
    return file_version(path, setting->arena);
}

static const struct library *describe_file(struct python_setting *setting, const char *name,
                                           const char *path, struct error *err)
{
    struct library *library = g_hash_table_lookup(setting->known, path);
    if (library)
        return library;
    struct digest *digest = digest_start(path, setting->setup->cache_folder);
    const char *sha256 = digest_finish(digest, err);
    if (sha256) {
        library = ARENA_NEW(setting->arena, struct library, 1);
        *library = (struct library){.name = name,
                                    .version = version_of_file(setting, path),
                                    .path = arena_text(setting->arena, path),
                                    .sha256 = arena_text(setting->arena, sha256)};
        g_hash_table_insert(setting->known, (char *)library->path, library);
    }
    digest_free(digest);
    return library;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Returns 0 if the process has gone. */
static int read_maps(struct python_setting *setting, int pid, struct environment *found,
                     struct arena *arena, struct error *err)
{
    g_auto(GStrv) paths = maps_of_process(pid);
    qsort(paths, g_strv_length(paths), sizeof *paths, compare_paths);
    for (char **path = paths; *path; path++) {
        const char *name = name_of_file(*path, found->device.backend);
        const struct library *library = name ? describe_file(setting, name, *path, err) : NULL;
        if (name && !library)
            return -1;
        if (library)
            ARENA_APPEND(arena, found, libraries, *library);
    }
    return *paths != NULL;
}

static int read_audit(struct python_setting *setting, struct environment *found,
                      struct arena *arena, struct error *err)
{
    const struct runner_setup *setup = setting->setup;
    const struct environment *whole = mapped_environment(setting->mapped, err);
    struct usage usage;
    if (!whole || swaps_read_usage(setting->log_path, whole, &setup->stack, setup->cache_folder,
                                   arena, &usage, err) < 0)
        return -1;
    *found = usage.environment;
    setting->went_unused = !usage.used_stack;
    if (usage.misfit && !setting->misfit)
        setting->misfit = arena_text(setting->arena, usage.misfit);
    return 1;
}

int python_setting_look(struct python_setting *setting, int pid, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct environment found = *setting->environment;
    found.libraries = NULL;
    found.n_libraries = 0;
    int seen = setting->log_path ? read_audit(setting, &found, arena, err)
                                 : read_maps(setting, pid, &found, arena, err);
    if (seen <= 0)
        return seen;
    for (size_t i = 0; i < setting->n_packages; i++)
        ARENA_APPEND(arena, &found, libraries, setting->packages[i]);
    if (!record_equal(&environment_type, setting->environment, &found))
        setting->environment = record_copy(&environment_type, &found, setting->arena);
    return 0;
}

const struct environment *python_setting_environment(const struct python_setting *setting)
{
    return setting->environment;
}

bool python_setting_went_unused(const struct python_setting *setting)
{
    return setting->went_unused;
}

const char *python_setting_misfit(const struct python_setting *setting)
{
    return setting->misfit;
}
