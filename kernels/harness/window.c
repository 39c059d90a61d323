#include "kernels/harness/window.h"

#include "kernels/harness/judge.h"
#include "kernels/harness/pool.h"
#include "kernels/harness/stopwatch.h"
#include "kernels/portable/random.h"

#define RECORD_BYTES ((size_t)2 << 20)

struct window {
    struct trial_host host; /* first, so that its functions find the window */
    struct engine *engine;
    struct pool *pool;
    char *records, *device_records;
    size_t records_used, records_cleared; /* on the device */
    uint64_t nonce;
    size_t n_slots, n_launched;
    bool is_lost;
    struct slot slots[MAX_WINDOW_TRIALS];
};

static void *allocate(struct trial_host *host, size_t bytes)
{
    return pool_take(((struct window *)host)->pool, bytes);
}

static void *allocate_record(struct trial_host *host, size_t bytes, void **on_device)
{
    struct window *window = (struct window *)host;
    size_t offset = window->records_used;
    if (bytes > RECORD_BYTES - offset)
        return NULL;
    window->records_used += bytes;
    *on_device = window->device_records + offset;
    return memset(window->records + offset, 0, bytes);
}

static int upload(struct trial_host *host, void *to, const void *from, size_t bytes,
                  struct error *err)
{
    struct engine *engine = ((struct window *)host)->engine;
    return bytes ? engine->functions->upload(engine, to, from, bytes, err) : 0;
}

static int download(struct trial_host *host, void *to, const void *from, size_t bytes,
                    struct error *err)
{
    struct engine *engine = ((struct window *)host)->engine;
    return bytes ? engine->functions->download(engine, to, from, bytes, err) : 0;
}

struct window *window_new(struct engine *engine, struct error *err)
{
    void *device_records = engine->functions->allocate(engine, RECORD_BYTES);
    if (!device_records) {
        error_set(err, ERR_HOST, "the device has no free memory");
        return NULL;
    }
    struct window *window = g_new0(struct window, 1);
    window->host = (struct trial_host){allocate, allocate_record, upload,
                                       download, arena_new(),     engine->least_threads};
    window->engine = engine;
    window->pool = pool_new(engine);
    window->records = g_malloc(RECORD_BYTES);
    window->device_records = device_records;
    window->nonce = hash_mix((uint64_t)g_get_real_time());
    return window;
}

void window_free(struct window *window)
{
    window_clear(window);
    pool_free(window->pool);
    window->engine->functions->release(window->engine, window->device_records, RECORD_BYTES);
    arena_free(window->host.arena);
    g_free(window->records);
    g_free(window);
}

struct arena *window_arena(struct window *window)
{
    return window->host.arena;
}

size_t window_size(const struct window *window)
{
    return window->n_slots;
}

struct slot *window_slot(struct window *window, size_t position)
{
    return &window->slots[position];
}

void window_scatter(struct window *window, uint64_t seed)
{
    window->engine->placement = hash_mix(seed);
    pool_scatter(window->pool, window->engine->placement);
}

static void stop_for_call(struct trial *trial, const struct error *err)
{
    enum status status = err->kind == ERR_REFUSED ? STATUS_FAIL : STATUS_ERROR;
    trial_stop(trial, err->kind == ERR_UNSUPPORTED ? STATUS_UNSUPPORTED : status, err->text);
}

static void release_call(struct window *window, struct slot *slot)
{
    if (slot->trial.prepared && slot->call->release)
        slot->call->release(window->engine, &slot->trial);
}

bool window_add(struct window *window, const struct test_case *test, const struct call *call)
{
    struct slot *slot = &window->slots[window->n_slots];
    struct trial *trial = &slot->trial;
    slot->test = *test;
    slot->call = call;
    slot->damaged = false;
    trial_begin(trial, &window->host, &slot->test, ++window->nonce);
    trial->call = call;
    if (call->launch)
        op_of(test->op)->plan(trial);
    else
        trial_stop(trial, STATUS_UNSUPPORTED, "this kind of device does not have the operation");
    struct error err;
    if (!trial->stopped && call->prepare && call->prepare(window->engine, trial, &err) < 0)
        stop_for_call(trial, &err);
    trial_seal(trial);
    if (trial->out_of_memory && window->n_slots > 0) {
        release_call(window, slot);
        return false;
    }
    window->n_slots++;
    return true;
}

/* Each launch serves every trial whose next task has the launch's kernel. The trial with the most
 * tasks left chooses the kernel, so that trials of unequal length fall into step. */
int window_queue(struct window *window, enum phase phase, struct error *err)
{
    struct task_list left[MAX_WINDOW_TRIALS];
    const struct task *launch[MAX_WINDOW_TRIALS];
    const struct engine_functions *functions = window->engine->functions;
    size_t tasks_left = 0;
    for (size_t i = window->n_launched; i < window->n_slots; i++) {
        const struct trial *trial = &window->slots[i].trial;
        left[i] = trial->stopped ? (struct task_list){0} : trial->tasks[phase];
        tasks_left += left[i].count;
    }
    while (tasks_left > 0) {
        struct task_list longest = {0};
        for (size_t i = window->n_launched; i < window->n_slots; i++)
            if (left[i].count > longest.count)
                longest = left[i];
        g_assert(longest.first);
        size_t count = 0;
        for (size_t i = window->n_launched; i < window->n_slots; i++) {
            if (!left[i].first || left[i].first->kernel != longest.first->kernel)
                continue;
            launch[count++] = left[i].first;
            left[i].first = left[i].first->next;
            left[i].count--;
        }
        tasks_left -= count;
        int rc = tasks_left > 0 ? functions->stage(window->engine, launch, count, err)
                                : functions->run(window->engine, launch, count, err);
        if (rc < 0)
            return -1;
    }
    return 0;
}

static int clear_new_records(struct window *window, struct error *err)
{
    size_t first = window->records_cleared;
    window->records_cleared = window->records_used;
    return window->engine->functions->clear(window->engine, window->device_records + first,
                                            window->records_used - first, err);
}

static int make_inputs(struct window *window, struct error *err)
{
    struct engine *engine = window->engine;
    if (clear_new_records(window, err) < 0 || window_queue(window, PHASE_BEFORE, err) < 0)
        return -1;
    /* A trial that runs alone is blamed for what happens next, so our own work must be over. */
    return window->n_slots == 1 ? engine->functions->wait(engine, err) : 0;
}

static void launch_calls(struct window *window)
{
    for (size_t i = window->n_launched; i < window->n_slots; i++) {
        struct slot *slot = &window->slots[i];
        struct error err;
        if (!slot->trial.stopped && slot->call->launch(window->engine, &slot->trial, &err) < 0)
            stop_for_call(&slot->trial, &err);
        if (!slot->trial.stopped && slot->call->launch_witness &&
            slot->call->launch_witness(window->engine, &slot->trial, &err) < 0)
            stop_for_call(&slot->trial, &err);
    }
}

/* A call's own error may be only a symptom of the loss, so it is replaced. */
static void lose_trials(struct window *window, enum status status, const char *reason)
{
    window->is_lost = true;
    for (size_t i = 0; i < window->n_slots; i++) {
        struct slot *slot = &window->slots[i];
        if (slot->trial.verdict.status == STATUS_UNSUPPORTED && window->n_slots > 1)
            continue;
        slot->trial.stopped = false;
        trial_stop(&slot->trial, status, reason);
        slot->damaged = true;
    }
}

bool window_make_inputs(struct window *window)
{
    struct error err;
    if (make_inputs(window, &err) == 0)
        return true;
    lose_trials(window, STATUS_ERROR, err.text);
    return false;
}

bool window_wait(struct window *window)
{
    struct error loss;
    if (window->engine->functions->wait(window->engine, &loss) == 0)
        return true;
    lose_trials(window, loss.kind == ERR_REFUSED ? STATUS_CRASH : STATUS_ERROR, loss.text);
    return false;
}

static bool queue_checks(struct window *window)
{
    struct error err;
    if (window_queue(window, PHASE_AFTER, &err) == 0)
        return true;
    /* The calls' own fault, if there is one, is the cause. */
    if (window_wait(window))
        lose_trials(window, STATUS_ERROR, err.text);
    return false;
}

static void judge_trials(struct window *window)
{
    struct error err;
    if (!window_wait(window))
        return;
    if (download(&window->host, window->records, window->device_records, window->records_used,
                 &err) < 0) {
        lose_trials(window, STATUS_ERROR, err.text);
        return;
    }
    for (size_t i = 0; i < window->n_slots; i++)
        if (!window->slots[i].trial.stopped)
            window->slots[i].damaged = trial_judge(&window->slots[i].trial);
}

bool window_launch(struct window *window)
{
    if (window->n_launched < window->n_slots && !window->is_lost && window_make_inputs(window)) {
        launch_calls(window);
        queue_checks(window);
    }
    window->n_launched = window->n_slots;
    return !window->is_lost;
}

void window_run(struct window *window)
{
    if (window_launch(window))
        judge_trials(window);
}

void window_run_settled(struct window *window)
{
    if (!window_make_inputs(window))
        return;
    launch_calls(window);
    if (window_wait(window) && queue_checks(window))
        judge_trials(window);
}

bool window_run_held(struct window *window, struct stopwatch *watch)
{
    struct error err;
    if (clear_new_records(window, &err) < 0 || watch->functions->hold(watch, &err) < 0 ||
        window_queue(window, PHASE_BEFORE, &err) < 0) {
        watch->functions->release(watch);
        lose_trials(window, STATUS_ERROR, err.text);
        return false;
    }
    launch_calls(window);
    bool queued = queue_checks(window);
    bool held = watch->functions->release(watch);
    if (queued)
        judge_trials(window);
    return held;
}

struct result window_result(const struct window *window, size_t position, int64_t job)
{
    const struct slot *slot = &window->slots[position];
    struct result result = verdict_result(&slot->trial.verdict, job);
    result.damaged = slot->damaged;
    result.has_digest = !slot->trial.stopped;
    if (result.has_digest)
        result.digest = (int64_t)trial_digest(&slot->trial);
    return result;
}

void window_clear(struct window *window)
{
    for (size_t i = 0; i < window->n_slots; i++)
        release_call(window, &window->slots[i]);
    window->n_slots = window->n_launched = 0;
    window->records_used = window->records_cleared = 0;
    window->is_lost = false;
    window->engine->placement = 0;
    pool_reset(window->pool);
    arena_clear(window->host.arena);
}
