#include "agent/runner/python_call.h"

#include "kernels/harness/engine.h"
#include "kernels/harness/user_call.h"

#define ARRAY_ALIGNMENT 64

enum direction { TO_INTERPRETER, TO_DEVICE };

/* An operand, and its dense copy. */
struct ferry {
    const char *name;
    enum role role;
    struct tensor on_device;
    struct shared_array shared;
};

struct ferries {
    struct ferry *items;
    size_t n_items;
    size_t bytes; /* of all the copies */
};

static int64_t dense_bytes(const struct tensor *tensor)
{
    return extent_volume(tensor->extent) * dtype_size(tensor->dtype);
}

static struct ferries list_ferries(const struct user_call *given, struct arena *arena)
{
    struct ferries ferries = {.bytes = ARRAY_ALIGNMENT}; /* an empty file cannot be mapped */
    for (size_t i = 0; i < given->n_operands; i++) {
        const struct operand_view *operand = &given->operands[i];
        if (operand->role == ROLE_WORKSPACE)
            continue;
        struct tensor view = operand->tensor;
        struct ferry ferry = {operand->name,
                              operand->role,
                              view,
                              {dtype_names[view.dtype], view.extent.batch, view.extent.rows,
                               view.extent.cols, (int64_t)ferries.bytes}};
        ARENA_APPEND(arena, &ferries, items, ferry);
        ferries.bytes += (size_t)divide_up(dense_bytes(&view), ARRAY_ALIGNMENT) * ARRAY_ALIGNMENT;
    }
    return ferries;
}

/* The bytes from a tensor's lowest address to its highest, relative to its first element. */
struct reach {
    int64_t low, high;
};

static struct reach reach_of(const struct tensor *tensor)
{
    const int64_t ends[] = {(tensor->extent.rows - 1) * tensor->row_step,
                            (tensor->extent.cols - 1) * tensor->col_step,
                            (tensor->extent.batch - 1) * tensor->batch_step};
    struct reach reach = {0, dtype_size(tensor->dtype)};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        *(ends[i] < 0 ? &reach.low : &reach.high) += ends[i] * dtype_size(tensor->dtype);
    return reach;
}

static void copy_bits(const struct tensor *to, const struct tensor *from)
{
    size_t size = (size_t)dtype_size(to->dtype);
    for (struct place at = {0}; at.batch < to->extent.batch; at.batch++)
        for (at.row = 0; at.row < to->extent.rows; at.row++)
            for (at.col = 0; at.col < to->extent.cols; at.col++)
                memcpy(tensor_address(to, at), tensor_address(from, at), size);
}

/* The gaps between columns go along and come back, so that their guard bytes are kept. */
static int carry(struct engine *engine, struct interpreter *interpreter, const struct ferry *ferry,
                 enum direction direction, struct error *err)
{
    struct tensor dense, staged = ferry->on_device;
    if (dense_bytes(&staged) == 0)
        return 0;
    struct reach reach = reach_of(&staged);
    size_t bytes = (size_t)(reach.high - reach.low);
    char *on_device = (char *)staged.data + reach.low;
    g_autofree char *stage = g_try_malloc(bytes);
    if (!stage)
        return fail(err, ERR_HOST, "the host has too little memory for a copy of %s", ferry->name);
    staged.data = stage - reach.low;
    if (interpreter_view(interpreter, &ferry->shared, &dense, err) < 0 ||
        engine->functions->download(engine, stage, on_device, bytes, err) < 0)
        return -1;
    if (direction == TO_INTERPRETER) {
        copy_bits(&dense, &staged);
        return 0;
    }
    copy_bits(&staged, &dense);
    return engine->functions->upload(engine, on_device, stage, bytes, err);
}

static bool travels(const struct ferry *ferry, enum direction direction)
{
    return ferry->role != (direction == TO_INTERPRETER ? ROLE_OUTPUT : ROLE_INPUT);
}

static int carry_all(struct engine *engine, struct interpreter *interpreter,
                     const struct ferries *ferries, enum direction direction, struct error *err)
{
    for (size_t i = 0; i < ferries->n_items; i++)
        if (travels(&ferries->items[i], direction) &&
            carry(engine, interpreter, &ferries->items[i], direction, err) < 0)
            return -1;
    return 0;
}

static json_t *describe_ferries(const struct ferries *ferries, enum direction direction)
{
    json_t *arrays = json_object();
    for (const struct ferry *ferry = ferries->items; ferry < ferries->items + ferries->n_items;
         ferry++) {
        const struct shared_array *array = &ferry->shared;
        if (travels(ferry, direction))
            json_object_set_new(arrays, ferry->name,
                                json_pack("{ss sI sI sI sI sI}", "dtype", array->dtype, "batch",
                                          (json_int_t)array->batch, "rows", (json_int_t)array->rows,
                                          "cols", (json_int_t)array->cols, "offset",
                                          (json_int_t)array->offset, "bytes",
                                          (json_int_t)dense_bytes(&ferry->on_device)));
    }
    return arrays;
}

static int ask(struct engine *engine, struct trial *trial, const char *verb,
               const struct user_call *given, struct error *err)
{
    struct python_call *call = (struct python_call *)trial->call->context;
    struct interpreter *interpreter = call->interpreter;
    struct ferries ferries = list_ferries(given, trial->host->arena);
    if (interpreter_reset_arrays(interpreter, ferries.bytes, err) < 0 ||
        carry_all(engine, interpreter, &ferries, TO_INTERPRETER, err) < 0)
        return -1;
    json_t *request =
        json_pack("{ss sI ss so so so}", "do", verb, "call", (json_int_t)call->recalled, "name",
                  trial->test->op->name, "params", interpreter_params(given->test), "inputs",
                  describe_ferries(&ferries, TO_INTERPRETER), "outputs",
                  describe_ferries(&ferries, TO_DEVICE));
    struct python_reply reply =
        interpreter_ask(interpreter, request, call->limit_ms, trial->host->arena);
    call->status = reply.status;
    if (reply.calls > 0)
        call->calls = reply.calls;
    trial->verdict.lacked_stall |= reply.lacked_stall;
    if (reply.status == STATUS_PASS)
        return carry_all(engine, interpreter, &ferries, TO_DEVICE, err);
    error_set(&call->cause, ERR_HOST, "%s", reply.reason);
    *err = call->cause;
    return -1;
}

static int launch(struct engine *engine, struct trial *trial, struct error *err)
{
    const struct python_call *call = trial->call->context;
    struct user_calls calls = user_calls_of(trial);
    return ask(engine, trial, call->recalled ? "recall" : "implement", &calls.tested, err);
}

static int launch_witness(struct engine *engine, struct trial *trial, struct error *err)
{
    struct python_call *call = (struct python_call *)trial->call->context;
    struct user_calls calls = user_calls_of(trial);
    if (!calls.witness.test || ask(engine, trial, "witness", &calls.witness, err) == 0)
        return 0;
    return error_prefix(&call->cause, WITNESS_PREFIX);
}

struct call python_call_of(struct python_call *state)
{
    return (struct call){.launch = launch, .launch_witness = launch_witness, .context = state};
}
