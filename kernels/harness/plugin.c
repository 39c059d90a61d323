#include "kernels/harness/plugin.h"

#include "kernels/harness/user_call.h"
#include "kernels/portable/stated.h"

_Static_assert((int)GPUFARM_INPUT == ROLE_INPUT && (int)GPUFARM_OUTPUT == ROLE_OUTPUT &&
                   (int)GPUFARM_INOUT == ROLE_INOUT,
               "the public roles are ours");

#define SAME_DTYPE(name) \
    _Static_assert((int)GPUFARM_##name == (int)DTYPE_##name, "the public dtypes are ours");
/* clang-format off */
SAME_DTYPE(F64) SAME_DTYPE(F32) SAME_DTYPE(F16) SAME_DTYPE(BF16) SAME_DTYPE(E4M3)
SAME_DTYPE(E5M2) SAME_DTYPE(I8) SAME_DTYPE(C64) SAME_DTYPE(C128) SAME_DTYPE(I32)

struct session {
    struct gpufarm_call call; /* first, so that the host's functions find the session */
    struct engine *engine;    /* NULL in plugin_consult */
    struct own_operands *own; /* NULL elsewhere */
    struct trial *trial;
    struct user_call given;
    struct session *witness; /* or NULL */
    bool ended;
    struct error cause; /* the first thing that went wrong */
};
/* clang-format on */

static struct session *session_of(struct gpufarm_call *call)
{
    return (struct session *)call;
}

static const struct plugin *plugin_of(const struct trial *trial)
{
    return trial->call->context;
}

static int end_with(struct session *session, const struct error *cause)
{
    if (!session->ended) {
        session->cause = *cause;
        g_strdelimit(session->cause.text, "\r\n", ' '); /* a result's reason is one line */
    }
    session->ended = true;
    return -1;
}

static int end_because(struct gpufarm_call *call, enum error_kind kind, const char *reason)
{
    struct error cause;
    error_set(&cause, kind, "%s", reason && *reason ? reason : "the implementation gave no reason");
    return end_with(session_of(call), &cause);
}

static int host_unsupported(struct gpufarm_call *call, const char *reason)
{
    return end_because(call, ERR_UNSUPPORTED, reason);
}

static int host_failed(struct gpufarm_call *call, const char *reason)
{
    return end_because(call, ERR_REFUSED, reason);
}

/* The index of a parameter whose type has its bit in `types`; or -1, with the case ended. */
static int find_param(struct gpufarm_call *call, const char *name, uint64_t types)
{
    const struct op_spec *op = session_of(call)->trial->test->op;
    struct error cause;
    int index = op_param_index(op, name, &cause);
    if (index >= 0 && types & CHOICE(op->params[index].type))
        return index;
    if (index >= 0)
        error_set(&cause, ERR_REFUSED, "%s has another type; gpufarm_text reads any", name);
    error_add_prefix(&cause, "the implementation asked for a parameter");
    return host_failed(call, cause.text);
}

static int64_t host_integer(struct gpufarm_call *call, const char *name)
{
    int index = find_param(call, name, CHOICE(PARAM_INT));
    return index < 0 ? 0 : session_of(call)->given.test->values[index].i;
}

static double host_real(struct gpufarm_call *call, const char *name, int imaginary)
{
    int index = find_param(call, name, CHOICE(PARAM_REAL) | CHOICE(PARAM_SCALAR));
    if (index < 0)
        return 0;
    const struct value *value = &session_of(call)->given.test->values[index];
    return imaginary ? value->im : value->re;
}

static const char *host_text(struct gpufarm_call *call, const char *name)
{
    const struct trial *trial = session_of(call)->trial;
    int index = find_param(call, name, UINT64_MAX);
    if (index < 0)
        return "";
    g_autoptr(GString) text = g_string_new(NULL);
    param_format(&trial->test->op->params[index], &session_of(call)->given.test->values[index],
                 text);
    return arena_text(trial->host->arena, text->str);
}

static struct tensor find_own_operand(const struct own_operands *own, const char *name)
{
    for (size_t i = 0; i < own->count; i++)
        if (strcmp(own->items[i].name, name) == 0)
            return own->items[i].on_host;
    return (struct tensor){0};
}

static struct gpufarm_tensor host_operand(struct gpufarm_call *call, const char *name)
{
    const struct session *session = session_of(call);
    struct tensor view = session->own ? find_own_operand(session->own, name)
                                      : user_call_operand(&session->given, name);
    return (struct gpufarm_tensor){.data = view.data,
                                   .dtype = (enum gpufarm_dtype)view.dtype,
                                   .batch = view.extent.batch,
                                   .rows = view.extent.rows,
                                   .cols = view.extent.cols,
                                   .batch_stride = view.batch_step,
                                   .row_stride = view.row_step,
                                   .col_stride = view.col_step};
}

static struct gpufarm_module *host_compile(struct gpufarm_call *call,
                                           const struct gpufarm_source *source)
{
    struct session *session = session_of(call);
    struct engine *engine = session->engine;
    if (!engine || !engine->plugin_device)
        host_unsupported(call, "CUDA source cannot run on the CPU");
    if (session->ended)
        return NULL;
    struct error cause;
    struct gpufarm_module *module = engine->plugin_device->compile(engine, source, &cause);
    if (!module)
        end_with(session, &cause);
    if (plugin_of(session->trial)->has_compiled)
        *plugin_of(session->trial)->has_compiled = true;
    return module;
}

static int host_launch(struct gpufarm_call *call, struct gpufarm_module *module, const char *kernel,
                       const struct gpufarm_grid *grid, void **arguments)
{
    struct session *session = session_of(call);
    struct engine *engine = session->engine;
    if (session->ended || !engine || !module)
        return host_failed(call, "gpufarm_launch was given no module");
    struct error cause;
    if (engine->plugin_device->launch(engine, module, kernel, grid, arguments, &cause) < 0)
        return end_with(session, &cause);
    return 0;
}

static int check_declaration(const struct own_operands *own, const struct own_operand *operand,
                             struct error *err)
{
    struct extent extent = operand->on_host.extent;
    if (!own || own->is_closed)
        return fail(err, ERR_INPUT, "only an operation's `declare` may call it");
    if (own->count == MAX_OWN_OPERANDS)
        return fail(err, ERR_INPUT, "an operation may have %d operands", MAX_OWN_OPERANDS);
    if (!*operand->name || find_own_operand(own, operand->name).extent.batch > 0)
        return fail(err, ERR_INPUT, "each operand needs a name of its own");
    if ((unsigned)operand->role > ROLE_INOUT || (unsigned)operand->dtype >= DTYPES)
        return fail(err, ERR_INPUT, "there is no such role or dtype");
    if (MIN(extent.rows, extent.cols) < 0 || MAX(extent.rows, extent.cols) > MAX_DIMENSION)
        return fail(err, ERR_INPUT, "rows and columns are from 0 to %d", MAX_DIMENSION);
    if (!(operand->tolerance >= 0 && operand->tolerance <= MAX_TOLERANCE))
        return fail(err, ERR_INPUT, "a tolerance is from 0 to %g", MAX_TOLERANCE);
    return 0;
}

static int host_declare(struct gpufarm_call *call, const char *name, enum gpufarm_role role,
                        enum gpufarm_dtype dtype, int64_t rows, int64_t cols, double tolerance)
{
    struct session *session = session_of(call);
    bool is_complex = dtype == GPUFARM_C64 || dtype == GPUFARM_C128;
    struct own_operand operand = {
        .name = arena_text(session->trial->host->arena, name ? name : ""),
        .role = (enum role)role,
        .dtype = (enum dtype)dtype,
        .tolerance = tolerance,
        .on_host = {.extent = extent_of(rows, cols, 1),
                    .row_step = cols,
                    .col_step = 1,
                    .dtype = is_complex ? DTYPE_C128 : DTYPE_F64},
    };
    struct error cause;
    if (check_declaration(session->own, &operand, &cause) < 0) {
        error_add_prefix(&cause, "gpufarm_declare of \"%s\"", operand.name);
        return end_with(session, &cause);
    }
    session->own->items[session->own->count++] = operand;
    return 0;
}

static const struct gpufarm_host host = {host_integer, host_real,        host_text,
                                         host_operand, host_unsupported, host_failed,
                                         host_compile, host_launch,      host_declare};

static int enter(struct session *session, int (*function)(struct gpufarm_call *), struct error *err)
{
    int status = function(&session->call);
    if (session->ended) {
        *err = session->cause;
        return -1;
    }
    return status ? fail(err, ERR_REFUSED, "the implementation returned %d", status) : 0;
}

int plugin_consult(struct trial *trial, int (*function)(struct gpufarm_call *),
                   struct own_operands *operands, struct error *err)
{
    struct session session = {
        {&host, .device = GPUFARM_CPU}, .own = operands, .trial = trial, .given.test = trial->test};
    return enter(&session, function, err);
}

int plugin_check_abi(const struct gpufarm_impl *impl, struct error *err)
{
    if (impl->abi < 1 || impl->abi > GPUFARM_ABI)
        return fail(err, ERR_HOST,
                    "the implementation has ABI %d, and this gpufarm has %d; build it with this "
                    "release's gpufarm.h",
                    impl->abi, GPUFARM_ABI);
    return 0;
}

static int check_fit(const struct gpufarm_impl *impl, const struct session *session,
                     struct error *err)
{
    const char *op = session->trial->test->op->name;
    if (plugin_check_abi(impl, err) < 0)
        return -1;
    if ((!impl->operation && g_strcmp0(impl->op, op) != 0) || !impl->run)
        return fail(err, ERR_INPUT, "the implementation has no `run` for %s", op);
    if (!(impl->devices & session->call.device))
        return fail(err, ERR_UNSUPPORTED, "the implementation does not run on %s",
                    session->call.device == GPUFARM_CPU ? "the CPU" : "a GPU");
    return 0;
}

static int open_session(struct session *session, struct engine *engine, struct trial *trial,
                        struct user_call given, struct error *err)
{
    const struct gpufarm_impl *impl = plugin_of(trial)->impl;
    *session = (struct session){
        {&host, .device = GPUFARM_CPU}, .engine = engine, .trial = trial, .given = given};
    if (engine->plugin_device && engine->plugin_device->describe(engine, &session->call, err) < 0)
        return -1;
    if (check_fit(impl, session, err) < 0 ||
        (impl->prepare && enter(session, impl->prepare, err) < 0))
        return -1;
    if (session->call.workspace_bytes > 0)
        session->call.workspace = trial_workspace(trial, session->call.workspace_bytes);
    return 0;
}

int plugin_prepare(struct engine *engine, struct trial *trial, struct error *err)
{
    struct user_calls calls = user_calls_of(trial);
    struct session *session = trial->prepared = trial_keep(trial, sizeof *session);
    if (open_session(session, engine, trial, calls.tested, err) < 0)
        return -1;
    if (!calls.witness.test)
        return 0;
    session->witness = trial_keep(trial, sizeof *session);
    return open_session(session->witness, engine, trial, calls.witness, err) < 0
               ? error_prefix(err, WITNESS_PREFIX)
               : 0;
}

int plugin_launch(struct engine *engine, struct trial *trial, struct error *err)
{
    (void)engine;
    const struct gpufarm_impl *impl = plugin_of(trial)->impl;
    return enter(trial->prepared, impl->run, err);
}

int plugin_launch_witness(struct engine *engine, struct trial *trial, struct error *err)
{
    (void)engine;
    const struct gpufarm_impl *impl = plugin_of(trial)->impl;
    struct session *witness = ((struct session *)trial->prepared)->witness;
    return witness && enter(witness, impl->run, err) < 0 ? error_prefix(err, WITNESS_PREFIX) : 0;
}

void plugin_release(struct engine *engine, struct trial *trial)
{
    (void)engine;
    const struct gpufarm_impl *impl = plugin_of(trial)->impl;
    for (struct session *session = trial->prepared; session; session = session->witness)
        if (session->call.state && impl->release)
            impl->release(&session->call);
}

struct engine *plugin_engine(const struct trial *trial)
{
    return ((const struct session *)trial->prepared)->engine;
}

struct recording plugin_record(struct trial *trial)
{
    const struct gpufarm_impl *impl = plugin_of(trial)->impl;
    struct session *session = trial->prepared;
    struct engine *engine = session->engine;
    struct recording recording = engine->plugin_device->record(engine, &session->call, impl->run);
    /* A real call takes up what the recording left: an error of the runtime's that is still to be
     * read, or an event that was recorded only in the graph. */
    session->ended = false;
    impl->run(&session->call);
    return recording;
}
