#include "agent/stacks/inventory.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/stacks/catalogue.h"
#include "agent/stacks/probing.h"
#include "schema/base/child.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/stack/files.h"

#define PROBLEM_RETRY_MS 60000
#define CPUINFO_LINE_BYTES 256

struct inventory {
    struct arena *arena;
    struct registry registry;
    GPtrArray *probes; /* owns those below */
    struct probe *device_probe;
    struct probe **stack_probes; /* for each entry; NULL where it was not looked at */
    struct host host;
    int64_t taken_ms;
    int64_t listings_expire_ms; /* wall time */
};

/* Only the first lines are read: the whole file takes milliseconds on a large host. */
static const char *cpu_product(const char *fallback, struct arena *arena)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return fallback;
    char line[CPUINFO_LINE_BYTES];
    const char *product = NULL;
    while (!product && fgets(line, sizeof line, file) && line[0] != '\n') {
        char *colon = strchr(line, ':');
        if (colon && g_str_has_prefix(line, "model name"))
            product = arena_text(arena, g_strstrip(colon + 1));
    }
    fclose(file);
    return product ? product : fallback;
}

static struct device cpu_device(struct arena *arena)
{
    struct utsname system;
    const char *arch = arena_text(arena, uname(&system) == 0 ? system.machine : "");
    return (struct device){
        .backend = BACKEND_CPU,
        .uuid = arena_printf(arena, "cpu-%s", g_get_host_name()),
        .model = backend_names[BACKEND_CPU],
        .product = cpu_product(arch, arena),
        .arch = arch,
        .memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
    };
}

static void free_probe(void *probe)
{
    probe_free(probe);
}

/* The system's toolkit is usually also found under its own name, and is looked at once. */
static struct probe *probe_for(struct inventory *inventory, const struct home *home,
                               const struct recipe *recipe, bool use_cache)
{
    for (size_t i = 0; recipe && i < inventory->registry.n_entries; i++) {
        if (inventory->stack_probes[i] &&
            record_equal(&recipe_type, &inventory->registry.entries[i].recipe, recipe))
            return inventory->stack_probes[i];
    }
    struct probe *probe = probe_start(home, recipe, use_cache);
    g_ptr_array_add(inventory->probes, probe);
    return probe;
}

static void start_stack_probes(struct inventory *inventory, const struct home *home,
                               enum backend backend, bool use_cache)
{
    for (size_t i = 0; i < inventory->registry.n_entries; i++) {
        const struct entry *entry = &inventory->registry.entries[i];
        if (entry->recipe.backend == backend && !entry->problem && !inventory->stack_probes[i])
            inventory->stack_probes[i] = probe_for(inventory, home, &entry->recipe, use_cache);
    }
}

static const char *explain_absence(const struct entry *entry, struct arena *arena)
{
    const struct recipe *recipe = &entry->recipe;
    bool is_cpu = recipe->backend == BACKEND_CPU;
    const char *folder = recipe->n_origins > 0 ? recipe->origins[0].folder : "its folder";
    const char *library = is_cpu ? "OpenBLAS" : "cuBLAS";
    const char *spec = is_cpu ? "openblas@0.3" : "cuda@12";
    if (entry->provenance != STACK_SYSTEM)
        return arena_printf(arena,
                            "%s no longer has %s; put it back, or run `gpufarm stack remove %s`",
                            folder, library, entry->name);
    const char *cause =
        recipe->asks_loader
            ? arena_printf(arena, "this host has no %s; install it", library)
            : arena_printf(arena, "$CUDA_HOME (%s) has no cuBLAS; correct it", folder);
    return arena_printf(arena, "%s, or run `gpufarm stack fetch %s` and use --stack %s", cause,
                        spec, spec);
}

static void add_stack(struct host *host, const struct entry *entry, struct probe *probe,
                      struct arena *arena)
{
    struct stack stack = {.problem = entry->problem};
    if (probe)
        stack = probe_finish(probe)->stack;
    stack.name = entry->name;
    stack.backend = entry->recipe.backend;
    if (stack.n_libraries == 0 && text_empty(stack.python) && text_empty(stack.problem)) {
        if (entry->provenance == STACK_FOUND)
            return; /* a toolkit's folder with only a compiler, or what an uninstaller left */
        stack.problem = explain_absence(entry, arena);
    }
    ARENA_APPEND(arena, host, stacks, stack);
}

/* Without the runner every probe fails, which would read as a broken driver. */
static int check_runner(struct error *err)
{
    g_autofree char *runner = program_path(PROGRAM_RUNNER);
    if (g_file_test(runner, G_FILE_TEST_IS_EXECUTABLE))
        return 0;
    return fail(err, ERR_HOST,
                "%s is missing; the programs need their whole tree, so install it or link to them, "
                "and do not copy them alone",
                runner);
}

struct inventory *inventory_take(const struct home *home, enum inventory_scope scope,
                                 struct error *err)
{
    g_autofree char *cache = home_folder(home, CACHE_FOLDER, err);
    if (!cache || check_runner(err) < 0)
        return NULL;
    struct inventory *inventory = g_new0(struct inventory, 1);
    struct arena *arena = inventory->arena = arena_new();
    bool use_cache = scope != INVENTORY_FRESH;
    inventory->taken_ms = clock_steady_ms();
    inventory->probes = g_ptr_array_new_with_free_func(free_probe);
    inventory->device_probe = probe_for(inventory, home, NULL, use_cache);
    registry_read(home, &inventory->registry, arena);
    inventory->stack_probes = ARENA_NEW(arena, struct probe *, inventory->registry.n_entries);
    start_stack_probes(inventory, home, BACKEND_CPU, use_cache);
    /* Where a card is likely, its stacks need not wait for the driver to start. */
    if (scope != INVENTORY_USABLE || nvidia_hardware_present())
        start_stack_probes(inventory, home, BACKEND_CUDA, use_cache);
    const struct probe_report *cards = probe_finish(inventory->device_probe);
    if (cards->n_devices > 0)
        start_stack_probes(inventory, home, BACKEND_CUDA, use_cache);

    struct host host = {.name = g_get_host_name()};
    for (size_t i = 0; i < cards->n_devices; i++)
        ARENA_APPEND(arena, &host, devices, cards->devices[i]);
    ARENA_APPEND(arena, &host, devices, cpu_device(arena));
    for (size_t i = 0; i < inventory->registry.n_entries; i++) {
        const struct entry *entry = &inventory->registry.entries[i];
        if (inventory->stack_probes[i] || entry->problem)
            add_stack(&host, entry, inventory->stack_probes[i], arena);
    }
    inventory->listings_expire_ms =
        catalogue_advertise(home, &host, &inventory->registry.sources, arena);
    inventory->host = *(struct host *)record_copy(&host_type, &host, arena);
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    g_ptr_array_unref(inventory->probes);
    arena_free(inventory->arena);
    g_free(inventory);
}

const struct host *inventory_host(const struct inventory *inventory)
{
    return &inventory->host;
}

const struct registry *inventory_registry(const struct inventory *inventory)
{
    return &inventory->registry;
}

bool inventory_is_stale(const struct inventory *inventory)
{
    bool problems_are_due = clock_steady_ms() - inventory->taken_ms > PROBLEM_RETRY_MS;
    for (guint i = 0; i < inventory->probes->len; i++) {
        const struct probe_report *report = probe_finish(inventory->probes->pdata[i]);
        if (!report_is_current(report) || (problems_are_due && report_has_problem(report)))
            return true;
    }
    return clock_wall_ms() >= inventory->listings_expire_ms ||
           !report_is_current(&inventory->registry.sources);
}
