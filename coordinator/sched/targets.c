/* run_plan_targets: which kinds of device, stacks and variables a matrix means on a given fleet. */
#include "coordinator/sched/plan.h"

#include <inttypes.h>

#include "coordinator/sched/releases.h"
#include "schema/base/text.h"
#include "schema/stack/python.h"
#include "schema/stack/selector.h"

struct located {
    const struct host *host;
    const struct device *device;
};

/* The devices of one model and driver that a selector matched; with `each`, one card. */
struct kind {
    struct located *members; /* the first stands for all, and is healthy if any is */
    size_t n_members;
};

struct kinds {
    struct kind *items;
    size_t n_items;
};

struct names {
    const char **items;
    size_t n_items;
};

struct planner {
    struct run_plan *plan;
    struct arena *scratch;
    const struct host *const *hosts;
    size_t n_hosts;
    GHashTable *planned; /* a stack with its devices, so that `A100,sm_80` gives one target */
    struct error *err;
};

static void add_name(struct arena *arena, struct names *names, const char *name)
{
    for (size_t i = 0; i < names->n_items; i++) {
        if (strcmp(names->items[i], name) == 0)
            return;
    }
    ARENA_APPEND(arena, names, items, name);
}

static bool is_named(const char *spec)
{
    return strcmp(spec, SYSTEM_STACK) != 0 && strcmp(spec, ALL_STACKS) != 0;
}

static bool fleet_has_stack(const struct planner *planner, const char *name, enum backend backend)
{
    if (spec_has_releases(name))
        return pin_name_backend(name) == backend;
    for (size_t i = 0; i < planner->n_hosts; i++) {
        const struct stack *stack = host_stack(planner->hosts[i], name, backend);
        if (stack && (!python_is_all_of(stack) || matrix_is_python(planner->plan->matrix)))
            return true;
    }
    return false;
}

/* The fleet's spelling of a spec. A farm with no host yet takes any name on trust. */
static const char *resolve_spec(const struct planner *planner, const char *spec)
{
    struct names known = {0};
    add_name(planner->scratch, &known, SYSTEM_STACK);
    add_name(planner->scratch, &known, ALL_STACKS);
    for (size_t i = 0; i < planner->n_hosts; i++) {
        for (size_t j = 0; j < planner->hosts[i]->n_stacks; j++) {
            const char *name = planner->hosts[i]->stacks[j].name;
            if (strcmp(name, spec) == 0)
                return name;
            add_name(planner->scratch, &known, name);
        }
    }
    int found = text_find(spec, known.items, known.n_items);
    if (found >= 0)
        return known.items[found];
    if (planner->n_hosts == 0)
        return spec;
    stack_fail_unknown(planner->err, "no host has the stack", spec, known.items, known.n_items);
    return NULL;
}

/* Adds the stack, or the pins, that the text stands for. */
static int add_spec(const struct planner *planner, const char *text, struct names *names)
{
    if (!spec_has_releases(text)) {
        const char *name = resolve_spec(planner, text);
        if (!name)
            return -1;
        if (planner->n_hosts > 0 && is_named(name) &&
            !fleet_has_stack(planner, name, BACKEND_CPU) &&
            !fleet_has_stack(planner, name, BACKEND_CUDA))
            return python_fail_no_library(name, planner->err);
        add_name(planner->scratch, names, name);
        return 0;
    }
    struct spec spec;
    struct pins pins;
    if (spec_parse(text, planner->scratch, &spec, planner->err) < 0 ||
        fleet_resolve(&spec, planner->hosts, planner->n_hosts, planner->scratch, &pins,
                      planner->err) < 0)
        return -1;
    for (size_t i = 0; i < pins.n_items; i++)
        add_name(planner->scratch, names, pins.items[i].name);
    return 0;
}

static bool same_kind(const struct device *a, const struct device *b)
{
    return a->backend == b->backend && strcmp(a->model, b->model) == 0 &&
           strcmp(a->driver, b->driver) == 0;
}

static void add_to_kind(struct arena *arena, struct kinds *kinds, struct located found, bool each)
{
    size_t i = each ? kinds->n_items : 0;
    while (i < kinds->n_items && !same_kind(kinds->items[i].members[0].device, found.device))
        i++;
    if (i == kinds->n_items)
        ARENA_APPEND(arena, kinds, items, (struct kind){0});
    struct kind *kind = &kinds->items[i];
    ARENA_APPEND(arena, kind, members, found);
    if (!text_empty(kind->members[0].device->problem) && text_empty(found.device->problem)) {
        kind->members[kind->n_members - 1] = kind->members[0];
        kind->members[0] = found;
    }
}

static struct kinds find_kinds(const struct planner *planner, const char *selector,
                               enum backend backend)
{
    struct kinds kinds = {0};
    bool each = *selector && selector_is_each(selector);
    for (size_t i = 0; i < planner->n_hosts; i++) {
        const struct host *host = planner->hosts[i];
        for (size_t j = 0; j < host->n_devices; j++) {
            const struct device *device = &host->devices[j];
            if (device->backend == backend &&
                (!*selector || selector_matches(selector, host->name, device)))
                add_to_kind(planner->scratch, &kinds, (struct located){host, device}, each);
        }
    }
    return kinds;
}

/* Adds the target once for each combination of the variables' values. */
static int add_variants(struct planner *planner, struct target_plan target)
{
    struct run_plan *plan = planner->plan;
    const struct matrix *matrix = plan->matrix;
    size_t variants = 1;
    for (size_t i = 0; i < matrix->n_variables && variants <= MAX_TARGETS; i++)
        variants *= matrix->variables[i].n_values;
    if (plan->n_targets + variants > MAX_TARGETS)
        return fail(planner->err, ERR_INPUT,
                    "the devices, stacks and variables make more than %d combinations; split the "
                    "matrix",
                    MAX_TARGETS);
    target.summary.n_variables = matrix->n_variables;
    target.summary.variables = ARENA_NEW(planner->scratch, struct pair, matrix->n_variables);
    for (size_t variant = 0; variant < variants; variant++) {
        size_t rest = variant;
        for (size_t i = matrix->n_variables; i-- > 0;) {
            const struct setting *axis = &matrix->variables[i];
            target.summary.variables[i] =
                (struct pair){axis->key, axis->values[rest % axis->n_values]};
            rest /= axis->n_values;
        }
        const struct target_plan *copy = record_copy(&target_plan_type, &target, plan->arena);
        ARENA_APPEND(plan->arena, plan, targets, *copy);
    }
    return 0;
}

static const char *describe_versions(struct arena *arena, const struct kind *kind, const char *name)
{
    g_autofree char *text = NULL;
    for (size_t i = 0; i < kind->n_members && !text; i++) {
        const struct host *host = kind->members[i].host;
        const struct stack *stack = host_stack(host, name, kind->members[i].device->backend);
        struct releases releases = {host->releases, host->n_releases};
        struct pin pin;
        struct error ignored;
        if (stack)
            text = stack_versions(stack);
        else if (spec_has_releases(name) &&
                 pin_resolve(name, &releases, arena, &pin, &ignored) == 0)
            text = pin_versions(&pin);
    }
    return arena_text(arena, text ? text : "");
}

static const char *narrow(struct arena *arena, const char *selector, const char *key,
                          const char *value)
{
    if (text_empty(value))
        return selector;
    const char *term = arena_printf(arena, "%s%s", key, value);
    g_auto(GStrv) terms = g_strsplit(selector, "+", -1);
    if (text_find(term, (const char *const *)terms, g_strv_length(terms)) >= 0)
        return selector;
    return *selector ? arena_printf(arena, "%s+%s", selector, term) : term;
}

static const char *describe_selector(struct arena *arena, const struct placement *place)
{
    const char *text = place->selector;
    text = narrow(arena, text, "", text_empty(place->model) ? place->backend : place->model);
    text = narrow(arena, text, "driver=", place->driver);
    text = narrow(arena, text, "host=", place->host);
    return narrow(arena, text, "uuid=", place->uuid);
}

static const char *describe_label(struct arena *arena, const struct placement *place,
                                  struct located first)
{
    const char *label = text_empty(first.device->model) ? "GPU" : first.device->model;
    if (!text_empty(first.device->driver))
        label = arena_printf(arena, "%s (driver %s)", label, first.device->driver);
    if (!text_empty(place->uuid) && first.device->backend != BACKEND_CPU)
        label = arena_printf(arena, "%s %s", label, place->uuid);
    if (!text_empty(place->host) || strstr(place->selector, "host="))
        label = arena_printf(arena, "%s on %s", label, first.host->name);
    return label;
}

static struct placement place_kind(const struct kind *kind, const char *selector)
{
    struct located first = kind->members[0];
    struct placement place = {.selector = selector,
                              .backend = backend_names[first.device->backend]};
    bool each = *selector && selector_is_each(selector);
    /* A lone broken device may not know its model or its driver, or will have another once it is
     * mended. Its jobs wait for that host. */
    if (kind->n_members == 1 && !text_empty(first.device->problem) && !each) {
        place.host = first.host->name;
        return place;
    }
    place.model = first.device->model;
    place.driver = first.device->driver;
    if (each) {
        place.host = first.host->name;
        place.uuid = first.device->uuid;
    }
    return place;
}

static bool is_new(struct planner *planner, const struct kind *kind, const char *stack)
{
    GString *key = g_string_new(stack);
    for (size_t i = 0; i < kind->n_members; i++)
        g_string_append_printf(key, " %p", (const void *)kind->members[i].device);
    return g_hash_table_add(planner->planned, g_string_free(key, FALSE));
}

static int add_bound(struct planner *planner, const struct kind *kind, const char *selector,
                     const char *stack)
{
    if (!is_new(planner, kind, stack))
        return 0;
    struct arena *arena = planner->scratch;
    struct placement place = place_kind(kind, selector);
    bool is_active_interpreter =
        matrix_is_python(planner->plan->matrix) && strcmp(stack, SYSTEM_STACK) == 0;
    struct target_summary summary = {
        .selector = describe_selector(arena, &place),
        .label = describe_label(arena, &place, kind->members[0]),
        .device = *kind->members[0].device,
        .host = kind->members[0].host->name,
        .stack = stack,
        .versions = is_active_interpreter ? "" : describe_versions(arena, kind, stack),
    };
    return add_variants(planner, (struct target_plan){.summary = summary, .placement = place});
}

/* `all` leaves out a system stack that is not installed, and the same files under another name.
 * A Python environment that has no library counts only for Python. */
static bool counts_in_all(const struct matrix *matrix, const struct host *host,
                          const struct stack *stack)
{
    if (python_is_all_of(stack))
        return matrix_is_python(matrix);
    const struct stack *system = host_stack(host, SYSTEM_STACK, stack->backend);
    if (stack == system)
        return stack->n_libraries > 0 || text_empty(stack->problem);
    if (!system || stack->n_libraries == 0)
        return true;
    struct stack renamed = *stack;
    renamed.name = system->name;
    return !record_equal(&stack_type, &renamed, system);
}

static int add_kind(struct planner *planner, const struct kind *kind, const char *selector,
                    const char *spec)
{
    if (strcmp(spec, ALL_STACKS) != 0)
        return add_bound(planner, kind, selector, spec);
    struct names stacks = {0};
    for (size_t i = 0; i < kind->n_members; i++) {
        const struct host *host = kind->members[i].host;
        for (size_t j = 0; j < host->n_stacks; j++) {
            if (host->stacks[j].backend == kind->members[i].device->backend &&
                counts_in_all(planner->plan->matrix, host, &host->stacks[j]))
                add_name(planner->scratch, &stacks, host->stacks[j].name);
        }
    }
    /* A device with no stack at all is reported as lacking the default one. */
    if (stacks.n_items == 0)
        add_name(planner->scratch, &stacks, SYSTEM_STACK);
    for (size_t i = 0; i < stacks.n_items; i++) {
        if (add_bound(planner, kind, selector, stacks.items[i]) < 0)
            return -1;
    }
    return 0;
}

/* Whether a host that has yet to join could offer its CPU to this selector. */
static bool may_select_cpu(const char *selector)
{
    g_auto(GStrv) terms = g_strsplit(selector, "+", -1);
    const struct device cpu = {.backend = BACKEND_CPU, .model = "cpu", .driver = ""};
    for (char **term = terms; *term; term++) {
        if (!g_str_has_prefix(*term, "host=") && !selector_matches(*term, NULL, &cpu))
            return false;
    }
    return true;
}

/* For a selector that matches no known device: the jobs wait for one. Returns as add_pair does. */
static int add_unbound(struct planner *planner, const char *selector, const char *spec)
{
    if (strcmp(spec, ALL_STACKS) == 0)
        return fail(planner->err, ERR_REFUSED,
                    "no known host has the device \"%s\", so --stack all names nothing there; name "
                    "the stacks, or enrol the host first",
                    *selector ? selector : "any");
    bool cpu_only = is_named(spec) && fleet_has_stack(planner, spec, BACKEND_CPU) &&
                    !fleet_has_stack(planner, spec, BACKEND_CUDA);
    if (cpu_only && !may_select_cpu(selector))
        return 0;
    if (!g_hash_table_add(planner->planned, g_strdup_printf("%s on %s", spec, selector)))
        return 1;
    struct target_plan target = {
        .summary = {.selector = selector, .label = *selector ? selector : "any device"},
        .placement = {.selector = selector},
    };
    target.summary.stack = spec;
    return add_variants(planner, target) < 0 ? -1 : 1;
}

/* Returns 1, or 0 if the stack is for another back end than the selector's devices. */
static int add_pair(struct planner *planner, const char *selector, const char *spec)
{
    struct kinds kinds[BACKENDS];
    for (enum backend backend = 0; backend < BACKENDS; backend++)
        kinds[backend] = find_kinds(planner, selector, backend);
    if (kinds[BACKEND_CPU].n_items + kinds[BACKEND_CUDA].n_items == 0)
        return add_unbound(planner, selector, spec);
    enum backend usual = kinds[BACKEND_CUDA].n_items > 0 ? BACKEND_CUDA : BACKEND_CPU;
    /* A Python environment is a stack of both back ends, and its tests mean the usual device. */
    bool is_environment =
        matrix_is_python(planner->plan->matrix) && fleet_has_stack(planner, spec, usual);
    int paired = 0;
    for (enum backend backend = 0; backend < BACKENDS; backend++) {
        bool pairs = is_named(spec) && !is_environment ? fleet_has_stack(planner, spec, backend)
                                                       : backend == usual;
        for (size_t i = 0; pairs && i < kinds[backend].n_items; i++) {
            if (add_kind(planner, &kinds[backend].items[i], selector, spec) < 0)
                return -1;
            paired = 1;
        }
    }
    /* A CUDA stack on a fleet with no card yet. */
    return paired || *selector ? paired : add_unbound(planner, backend_names[BACKEND_CUDA], spec);
}

static int fail_unpaired(struct error *err, const char *what, const char *name, const char *other)
{
    return fail(err, ERR_INPUT,
                "the %s %s goes with none of the %s: OpenBLAS stacks run on cpu, and CUDA stacks "
                "on cards",
                what, name, other);
}

static int add_pairs(struct planner *planner, struct names selectors, struct names specs)
{
    bool *spec_paired = ARENA_NEW(planner->scratch, bool, specs.n_items);
    for (size_t i = 0; i < selectors.n_items; i++) {
        bool selector_paired = false;
        for (size_t j = 0; j < specs.n_items; j++) {
            int paired = add_pair(planner, selectors.items[i], specs.items[j]);
            if (paired < 0)
                return -1;
            selector_paired |= paired;
            spec_paired[j] |= paired;
        }
        if (!selector_paired)
            return fail_unpaired(planner->err, "device", selectors.items[i], "stacks");
    }
    for (size_t j = 0; j < specs.n_items; j++) {
        if (!spec_paired[j])
            return fail_unpaired(planner->err, "stack", specs.items[j], "devices");
    }
    return 0;
}

int run_plan_targets(struct run_plan *plan, const struct host *const *hosts, size_t n_hosts,
                     struct error *err)
{
    const struct matrix *matrix = plan->matrix;
    if (MAX(matrix->n_devices, 1) * MAX(matrix->n_stacks, 1) > MAX_TARGETS)
        return fail(err, ERR_INPUT, "the devices and stacks make more than %d pairs", MAX_TARGETS);
    SCOPED(arena_free) struct arena *scratch = arena_new();
    g_autoptr(GHashTable) planned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct planner planner = {plan, scratch, hosts, n_hosts, planned, err};
    struct names selectors = {0}, specs = {0};
    for (size_t i = 0; i < MAX(matrix->n_devices, 1); i++)
        add_name(scratch, &selectors, matrix->n_devices ? matrix->devices[i] : "");
    for (size_t i = 0; i < MAX(matrix->n_stacks, 1); i++) {
        if (add_spec(&planner, matrix->n_stacks ? matrix->stacks[i] : SYSTEM_STACK, &specs) < 0)
            return -1;
    }
    if (add_pairs(&planner, selectors, specs) < 0)
        return -1;
    if (run_plan_capacity(plan) > MAX_JOBS)
        return fail(err, ERR_INPUT,
                    "%" PRId64 " cases on %zu devices and stacks pass the limit of %d jobs in a "
                    "run; split the matrix",
                    grid_size(plan->grid), plan->n_targets, MAX_JOBS);
    return 0;
}
