#include "agent/runner/mapped.h"

#include <link.h>
#include <unistd.h>

#include "agent/runner/digest.h"
#include "agent/runner/maps.h"
#include "schema/base/text.h"
#include "schema/stack/variables.h"

struct mapped {
    const struct runner_setup *setup;
    const struct stack *stack;
    int64_t oracle;
    const char *cache_folder;
    struct arena *arena;
    GHashTable *digests;                   /* by path */
    const struct environment *environment; /* the latest, or NULL */
    unsigned long long loads;              /* how many the loader had made by then */
};

static struct digest *digest_of(struct mapped *mapped, const char *path)
{
    struct digest *digest = g_hash_table_lookup(mapped->digests, path);
    if (!digest) {
        digest = digest_start(path, mapped->cache_folder);
        g_hash_table_insert(mapped->digests, g_strdup(path), digest);
    }
    return digest;
}

static void free_digest(void *digest)
{
    digest_free(digest);
}

struct mapped *mapped_new(const struct runner_setup *setup, const struct stack *stack,
                          int64_t oracle)
{
    const struct device *device = &setup->device;
    struct mapped *mapped = g_new(struct mapped, 1);
    *mapped = (struct mapped){
        .setup = setup,
        .stack = stack,
        .oracle = oracle,
        .arena = arena_new(),
        .digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_digest),
    };
    if (!text_empty(setup->cache_folder))
        mapped->cache_folder = setup->cache_folder;
    for (size_t i = 0; i < stack->n_libraries; i++)
        digest_of(mapped, stack->libraries[i].path);
    if (!text_empty(device->libcuda_path) && !stack_library(stack, "libcuda"))
        digest_of(mapped, device->libcuda_path);
    return mapped;
}

void mapped_free(struct mapped *mapped)
{
    g_hash_table_destroy(mapped->digests);
    arena_free(mapped->arena);
    g_free(mapped);
}

static int note_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

static int add_library(struct mapped *mapped, struct environment *environment, const char *name,
                       const struct mapping *mapping, struct arena *arena, struct error *err)
{
    struct library library = {.name = name,
                              .version = kind_version(mapping->kind, mapping->path, arena),
                              .path = mapping->path,
                              .sha256 = digest_finish(digest_of(mapped, mapping->path), err)};
    if (!library.sha256)
        return -1;
    ARENA_APPEND(arena, environment, libraries, library);
    return 0;
}

static int add_stack_libraries(struct mapped *mapped, struct environment *environment,
                               const struct mappings *mappings, struct arena *arena,
                               struct error *err)
{
    for (size_t i = 0; i < mapped->stack->n_libraries; i++) {
        const struct library *expected = &mapped->stack->libraries[i];
        const struct mapping *mapping = maps_find(mappings, expected->path);
        if (!mapping)
            return fail(err, ERR_HOST, "%s belongs to the stack, and is not loaded",
                        expected->path);
        if (add_library(mapped, environment, expected->name, mapping, arena, err) < 0)
            return -1;
        const char *version = environment->libraries[i].version;
        if (strcmp(version, expected->version) != 0)
            return fail(err, ERR_HOST,
                        "%s was replaced on disk: it is version %s, not %s; run the job again",
                        expected->path, version, expected->version);
    }
    return 0;
}

/* The driver's libcuda, unless the stack brought its own. */
static int add_libcuda(struct mapped *mapped, struct environment *environment,
                       const struct mappings *mappings, struct arena *arena, struct error *err)
{
    const struct library *compat = stack_library(mapped->stack, "libcuda");
    if (compat) {
        environment->device.libcuda = compat->version;
        environment->device.libcuda_path = compat->path;
        return 0;
    }
    for (size_t i = 0; i < mappings->n_items; i++) {
        const struct mapping *mapping = &mappings->items[i];
        if (strcmp(mapping->kind->name, "libcuda") != 0)
            continue;
        if (g_strcmp0(mapping->path, mapped->setup->device.libcuda_path) != 0)
            return fail(err, ERR_HOST,
                        "%s was loaded, but the driver's libcuda is %s; run `gpufarm doctor`",
                        mapping->path, mapped->setup->device.libcuda_path);
        if (add_library(mapped, environment, "libcuda", mapping, arena, err) < 0)
            return -1;
    }
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->name, ((const struct pair *)b)->name);
}

/* A host's settings for the other back end would only keep its results from matching another's. */
static void add_variables(const struct runner_setup *setup, struct environment *environment,
                          struct arena *arena)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (variable_backend(*name) != setup->device.backend &&
            !pairs_find(setup->variables, setup->n_variables, *name))
            continue;
        struct pair variable = {arena_text(arena, *name), g_getenv(*name)};
        ARENA_APPEND(arena, environment, variables, variable);
    }
    if (environment->n_variables > 1)
        qsort(environment->variables, environment->n_variables, sizeof(struct pair), compare_names);
}

static int read_environment(struct mapped *mapped, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct environment found = {.device = mapped->setup->device,
                                .stack = mapped->stack->name,
                                .cuda = mapped->stack->cuda,
                                .oracle = mapped->oracle};
    struct mappings mappings;
    if (maps_read(mapped->stack->backend, &mappings, arena, err) < 0 ||
        maps_check(&mappings, mapped->stack, arena, err) < 0 ||
        add_stack_libraries(mapped, &found, &mappings, arena, err) < 0 ||
        add_libcuda(mapped, &found, &mappings, arena, err) < 0)
        return -1;
    add_variables(mapped->setup, &found, arena);
    if (!mapped->environment || !record_equal(&environment_type, mapped->environment, &found))
        mapped->environment = record_copy(&environment_type, &found, mapped->arena);
    return 0;
}

static int check_files(struct mapped *mapped, struct error *err)
{
    for (size_t i = 0; i < mapped->environment->n_libraries; i++) {
        if (!digest_finish(digest_of(mapped, mapped->environment->libraries[i].path), err))
            return -1;
    }
    return 0;
}

const struct environment *mapped_environment(struct mapped *mapped, struct error *err)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(note_loads, &loads);
    bool nothing_new = mapped->environment && loads == mapped->loads;
    if ((nothing_new ? check_files(mapped, err) : read_environment(mapped, err)) < 0) {
        error_add_prefix(err, "stack %s", mapped->stack->name);
        return NULL;
    }
    mapped->loads = loads;
    return mapped->environment;
}
