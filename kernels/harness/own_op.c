#include "kernels/harness/own_op.h"

#include "kernels/model/magnitudes.h"
#include "kernels/portable/memory.h"
#include "kernels/portable/stated.h"
#include "schema/base/text.h"
#include "schema/case/code.h"

struct own_op {
    struct op op;
    const struct gpufarm_operation *definition;
};

const struct gpufarm_operation *own_op_definition(const struct op_spec *op)
{
    return ((const struct own_op *)op)->definition;
}

/* The operands of one case, on the host and on the device. */
struct bench {
    struct trial *trial;
    struct own_operands own;
    struct tensor on_device[MAX_OWN_OPERANDS];
};

static void bench_clear(struct bench *bench)
{
    for (size_t i = 0; i < bench->own.count; i++)
        g_free(bench->own.items[i].on_host.data);
}

/* These functions are the check and not the code under test, so their failure is no `fail`. */
static void consult(struct bench *bench, const char *name, int (*function)(struct gpufarm_call *))
{
    struct error err;
    if (bench->trial->stopped || !function ||
        plugin_consult(bench->trial, function, &bench->own, &err) == 0)
        return;
    if (err.kind != ERR_UNSUPPORTED)
        error_add_prefix(&err, "the operation's `%s`", name);
    trial_stop(bench->trial, err.kind == ERR_UNSUPPORTED ? STATUS_UNSUPPORTED : STATUS_ERROR,
               err.text);
}

/* A row-major matrix lies in memory as its transpose does in ours. */
static struct tensor stored(const struct own_operand *operand)
{
    return tensor_transposed(operand->on_host);
}

static void run_on_host(const struct kernel *kernel, const void *args, struct extent extent,
                        struct tally *tally)
{
    struct tally unread = {0};
    kernel->on_cpu(args, extent, tally ? tally : &unread);
}

static void allocate(struct bench *bench, size_t index)
{
    struct trial *trial = bench->trial;
    struct own_operand *operand = &bench->own.items[index];
    struct extent extent = stored(operand).extent;
    bench->on_device[index] = trial_row_major(trial, operand->name, operand->role,
                                              (struct layout){operand->dtype, .extent = extent});
    if (trial->stopped)
        return;
    operand->on_host.data =
        g_try_malloc_n((size_t)extent_volume(extent) + 1, dtype_size(operand->on_host.dtype));
    if (!operand->on_host.data) {
        trial_stop(trial, STATUS_ERROR, "the host has too little memory for the reference");
        return;
    }
    struct tensor tensor = stored(operand);
    if (operand->role == ROLE_OUTPUT) {
        struct poison_args args = {tensor, STRUCTURE_IDENTITY, formats[DTYPE_F64].poison};
        run_on_host(&kernel_poison, &args, extent, NULL);
    } else {
        struct fill_args args = {tensor,
                                 {INPUT_NORMAL},
                                 trial_key(trial, operand->name),
                                 .scale = input_scale(INPUT_NORMAL, operand->dtype)};
        run_on_host(&kernel_fill, &args, extent, NULL);
    }
}

static struct tensor upload(struct trial *trial, const struct own_operand *operand)
{
    struct tensor tensor = stored(operand);
    return tensor_transposed(trial_upload(trial, tensor.dtype, tensor.extent, tensor.data));
}

/* The reference must see the very values that the call will. */
static void settle_input(struct bench *bench, size_t index)
{
    const struct own_operand *operand = &bench->own.items[index];
    if (operand->role == ROLE_OUTPUT)
        return;
    double *parts = operand->on_host.data;
    int64_t count = extent_volume(operand->on_host.extent) * dtype_parts(operand->dtype);
    for (int64_t i = 0; i < count; i++)
        parts[i] = dtype_round(dtype_real(operand->dtype), parts[i]);
    trial_copy(bench->trial, bench->on_device[index], upload(bench->trial, operand));
}

static void compare_output(struct bench *bench, size_t index)
{
    struct trial *trial = bench->trial;
    const struct own_operand *operand = &bench->own.items[index];
    if (operand->role == ROLE_INPUT)
        return;
    struct tensor wanted = stored(operand);
    double elements = (double)extent_volume(wanted.extent);
    struct tally written = {0};
    run_on_host(&kernel_inspect, &(struct inspect_args){wanted}, wanted.extent, &written);
    if ((double)written.wrong < elements) {
        trial_stop(trial, STATUS_ERROR,
                   arena_printf(trial->host->arena, "the reference did not write all of %s",
                                operand->name));
        return;
    }
    struct magnitudes sizes = magnitudes_of(&operand->on_host);
    if (sizes.finite == 0 && elements > 0) {
        trial_stop(trial, STATUS_ERROR,
                   arena_printf(trial->host->arena, "%s: the reference has no finite element",
                                operand->name));
        return;
    }
    double limit = trial->verdict.limit_override;
    trial->verdict.limit_is_in_bounds = true;
    struct check check = trial_compare(trial, operand->name, bench->on_device[index]);
    struct check_stated_args args = {check.comparison, upload(trial, operand),
                                     limit > 0 ? limit : operand->tolerance, sizes.typical};
    trial_reduce(trial, &kernel_check_stated, &args, args.wanted.extent, check.meter);
}

static void for_each_operand(struct bench *bench, void (*step)(struct bench *, size_t))
{
    for (size_t i = 0; i < bench->own.count && !bench->trial->stopped; i++)
        step(bench, i);
}

static bool has_something_to_check(const struct own_operands *own)
{
    for (size_t i = 0; i < own->count; i++)
        if (own->items[i].role != ROLE_INPUT && extent_volume(own->items[i].on_host.extent) > 0)
            return true;
    return false;
}

static void plan(struct trial *trial)
{
    const struct gpufarm_operation *definition = own_op_definition(trial->test->op);
    __attribute__((cleanup(bench_clear))) struct bench bench = {.trial = trial};
    consult(&bench, "declare", definition->declare);
    bench.own.is_closed = true;
    if (!has_something_to_check(&bench.own))
        trial_stop(trial, STATUS_UNSUPPORTED, "nothing can be checked: no output has an element");
    for_each_operand(&bench, allocate);
    consult(&bench, "make_inputs", definition->make_inputs);
    for_each_operand(&bench, settle_input);
    consult(&bench, "reference", definition->reference);
    trial_call(trial);
    for_each_operand(&bench, compare_output);
}

static struct declared_param declare_param(const struct gpufarm_param *param, struct arena *arena)
{
    struct declared_param declared = {.name = param->name,
                                      .help = param->help,
                                      .fallback = param->fallback ? param->fallback : "",
                                      .in_every_key = true,
                                      .min = INT64_MIN,
                                      .max = INT64_MAX};
    int64_t whole = 0;
    struct error not_whole;
    if (text_to_int(declared.fallback, &whole, &not_whole) == 0)
        return declared;
    declared.type = PARAM_REAL;
    if (!strchr(declared.fallback, '|'))
        return declared;
    g_auto(GStrv) words = g_strsplit(declared.fallback, "|", -1);
    for (char **word = words; *word; word++)
        ARENA_APPEND(arena, &declared, words, arena_text(arena, *word));
    declared.type = PARAM_WORD;
    declared.fallback = arena_text(arena, words[0]);
    return declared;
}

const struct op_spec *own_op_new(const char *name, const struct gpufarm_operation *definition,
                                 struct arena *arena, struct error *err)
{
    static const struct param common[] = {COMMON_PARAMS};
    if (!definition->declare || !definition->reference) {
        error_set(err, ERR_INPUT, "an operation needs `declare` and `reference`");
        return NULL;
    }
    struct declared_op declared = {.name = name, .summary = "a plugin's own operation"};
    for (const struct gpufarm_param *param = definition->params; param && param->name; param++)
        ARENA_APPEND(arena, &declared, params, declare_param(param, arena));
    struct declared_op shared =
        op_declare(&(struct op_spec){.params = common, .n_params = G_N_ELEMENTS(common)}, arena);
    for (size_t i = 0; i < shared.n_params; i++)
        ARENA_APPEND(arena, &declared, params, shared.params[i]);

    struct own_op *own = ARENA_NEW(arena, struct own_op, 1);
    if (op_from_declared(&declared, arena, &own->op.spec, err) < 0)
        return NULL;
    own->op.spec.validate = check_common;
    own->op.plan = plan;
    own->definition = definition;
    return &own->op.spec;
}
