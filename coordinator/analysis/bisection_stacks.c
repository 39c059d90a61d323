#include "coordinator/analysis/bisection_stacks.h"

#include "coordinator/sched/releases.h"
#include "schema/base/text.h"
#include "schema/stack/python.h"

/* A card that is broken still counts, so that the CPU never stands in for it. */
static enum backend usual_backend(const struct stations *stations)
{
    for (size_t i = 0; i < stations->n_items; i++) {
        if (stations->items[i].device->backend == BACKEND_CUDA)
            return BACKEND_CUDA;
    }
    return BACKEND_CPU;
}

static bool has_releases_of(const struct stations *stations, enum component component,
                            struct arena *arena)
{
    for (size_t i = 0; i < stations->n_items; i++) {
        struct releases releases = station_releases(&stations->items[i]);
        if (releases_versions(&releases, &(struct spec_term){.component = component}, arena)
                .n_items)
            return true;
    }
    return false;
}

/* Libraries that were installed apart from a toolkit are reached only by their own versions. */
static void add_every_release(const struct stations *stations, struct arena *arena,
                              struct specs *specs)
{
    static const enum component cuda_parts[] = {COMPONENT_CUDA, COMPONENT_CUBLAS,
                                                COMPONENT_CUSOLVER};
    bool on_cpu = usual_backend(stations) == BACKEND_CPU;
    size_t before = specs->n_items;
    for (size_t i = 0; i < G_N_ELEMENTS(cuda_parts) && !on_cpu; i++) {
        if (has_releases_of(stations, cuda_parts[i], arena))
            ARENA_APPEND(arena, specs, items,
                         arena_printf(arena, "%s@" EVERY_VERSION, component_names[cuda_parts[i]]));
    }
    if (specs->n_items == before)
        ARENA_APPEND(arena, specs, items,
                     on_cpu ? "openblas@" EVERY_VERSION : "cuda@" EVERY_VERSION);
}

struct specs bisection_specs(const struct bisect_request *request,
                             const struct bisection_origin *origin, const struct stations *stations,
                             struct arena *arena)
{
    struct specs specs = {request->matrix.stacks, request->matrix.n_stacks,
                          matrix_is_python(&request->matrix)};
    if (specs.n_items > 0)
        return specs;
    specs.items = NULL;
    if (origin)
        ARENA_APPEND(arena, &specs, items, origin->stack);
    if (request->over == OVER_RELEASE)
        add_every_release(stations, arena, &specs);
    if (specs.n_items == 0)
        ARENA_APPEND(arena, &specs, items, SYSTEM_STACK);
    return specs;
}

/* The names of the stations' stacks for one back end, each once. */
static GPtrArray *stack_names(const struct stations *stations, enum backend backend, bool of_python)
{
    GPtrArray *names = g_ptr_array_new();
    for (size_t i = 0; i < stations->n_items; i++) {
        const struct host *host = stations->items[i].host;
        for (size_t j = 0; j < host->n_stacks; j++) {
            const struct stack *stack = &host->stacks[j];
            if (stack->backend == backend && (of_python || !python_is_all_of(stack)) &&
                !g_ptr_array_find_with_equal_func(names, stack->name, g_str_equal, NULL))
                g_ptr_array_add(names, (char *)stack->name);
        }
    }
    return names;
}

/* That of the first spec which belongs to one back end alone. */
static enum backend choose_backend(const struct spec *specs, size_t n_specs, bool of_python,
                                   const struct stations *stations)
{
    g_autoptr(GPtrArray) cpu = stack_names(stations, BACKEND_CPU, of_python);
    g_autoptr(GPtrArray) cuda = stack_names(stations, BACKEND_CUDA, of_python);
    for (const struct spec *spec = specs; spec < specs + n_specs; spec++) {
        if (spec->n_terms > 0)
            return spec_backend(spec);
        bool on_cpu = g_ptr_array_find_with_equal_func(cpu, spec->name, g_str_equal, NULL);
        bool on_cuda = g_ptr_array_find_with_equal_func(cuda, spec->name, g_str_equal, NULL);
        if (on_cpu != on_cuda && strcmp(spec->name, SYSTEM_STACK) != 0)
            return on_cpu ? BACKEND_CPU : BACKEND_CUDA;
    }
    return usual_backend(stations);
}

static int add_named(const char *name, bool of_python, const struct stations *stations,
                     struct arena *arena, struct bisection_stacks *stacks, struct error *err)
{
    g_autoptr(GPtrArray) known = stack_names(stations, stacks->backend, of_python);
    const char *const *names = (const char *const *)known->pdata;
    size_t before = stacks->pins.n_items;
    for (guint i = 0; i < known->len; i++) {
        if (strcmp(name, ALL_STACKS) == 0 || strcmp(name, names[i]) == 0)
            ARENA_APPEND(arena, &stacks->pins, items,
                         ((struct pin){.name = names[i], .base = names[i]}));
    }
    if (stacks->pins.n_items > before)
        return 0;
    g_autoptr(GPtrArray) any = stack_names(stations, stacks->backend, true);
    if (g_ptr_array_find_with_equal_func(any, name, g_str_equal, NULL))
        return python_fail_no_library(name, err);
    return stack_fail_unknown(err,
                              arena_printf(arena, "no host with the device has the %s stack",
                                           backend_names[stacks->backend]),
                              name, names, known->len);
}

static int add_releases(const struct spec *spec, const struct stations *stations,
                        struct arena *arena, struct bisection_stacks *stacks, struct error *err)
{
    if (spec_backend(spec) != stacks->backend)
        return fail(err, ERR_INPUT,
                    "a bisection holds the device fixed, and %s is for another than the stacks "
                    "before it",
                    spec->text);
    const struct host **hosts = ARENA_NEW(arena, const struct host *, stations->n_items);
    for (size_t i = 0; i < stations->n_items; i++)
        hosts[i] = stations->items[i].host;
    struct pins pins;
    if (fleet_resolve(spec, hosts, stations->n_items, arena, &pins, err) < 0)
        return -1;
    for (size_t i = 0; i < pins.n_items; i++)
        ARENA_APPEND(arena, &stacks->pins, items, pins.items[i]);
    if (spec_range(spec) && !stacks->ranged)
        stacks->ranged = component_names[spec_range(spec)->component];
    return 0;
}

int bisection_stacks_resolve(const struct specs *specs, const struct stations *stations,
                             struct arena *arena, struct bisection_stacks *stacks,
                             struct error *err)
{
    struct spec *parsed = ARENA_NEW(arena, struct spec, specs->n_items);
    for (size_t i = 0; i < specs->n_items; i++) {
        if (spec_parse(specs->items[i], arena, &parsed[i], err) < 0)
            return -1;
    }
    *stacks = (struct bisection_stacks){
        .backend = choose_backend(parsed, specs->n_items, specs->of_python, stations)};
    for (const struct spec *spec = parsed; spec < parsed + specs->n_items; spec++) {
        if ((spec->n_terms > 0
                 ? add_releases(spec, stations, arena, stacks, err)
                 : add_named(spec->name, specs->of_python, stations, arena, stacks, err)) < 0)
            return -1;
    }
    return 0;
}
