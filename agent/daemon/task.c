#include "agent/daemon/task.h"

#include <string.h>

#include "schema/base/child.h"
#include "schema/base/text.h"
#include "schema/stack/fit.h"
#include "schema/stack/python.h"
#include "schema/stack/variables.h"

#define TICK_MS 50 /* how often a working runner's progress is looked at */
/* A longer gap between two looks is the daemon's own (it was suspended), and is charged to no job
 */
#define LONGEST_TICK_MS 300
#define START_LIMIT_MS 300000 /* enough to hash a gigabyte of libraries over a slow NFS */
/* A runner whose subject is another process ends that itself, and so can say more of a timeout. */
#define SUBJECT_GRACE_MS 20000
#define RUNNER_FAULT_LIMIT 2 /* in a row, before the jobs get errors */
#define REQUEST_RESULTS 512
#define QUOTED_OUTPUT_BYTES 400

struct task {
    struct arena *arena;
    const struct lease *lease;
    struct pool *pool;
    struct runner_setup setup;
    struct turn turn;
    struct attempts *attempts;
    bool done;

    const struct batch *batch; /* chosen and not ended */
    struct runner *runner;     /* taken for that batch */
    bool batch_sent, saw_job_finish;
    int runner_faults;

    size_t progress_seen;
    int64_t looked_ms;
    int64_t stalled_ms;   /* without progress */
    int64_t suspended_ms; /* likewise, but stopped from outside; no job is charged for it */
    int64_t batch_ms;     /* since the batch was sent */
    int64_t worked_us, counted_until_us;

    struct arena *step_arena; /* the last message, which the results may point into */
    const struct environment *environment;
    GArray *results;
    size_t n_taken;
};

static void on_settled(void *context, const struct result *result)
{
    struct task *task = context;
    g_array_append_val(task->results, *result);
}

/* Until a runner says what it has mapped, only what was asked for is known. */
static void assume_environment(struct task *task)
{
    struct environment asked = {.device = task->setup.device,
                                .stack = task->lease->stack,
                                .variables = task->lease->variables,
                                .n_variables = task->lease->n_variables};
    task->environment = record_copy(&environment_type, &asked, task->arena);
}

static int bind_to_host(struct task *task, const struct host *host, struct error *err)
{
    const struct lease *lease = task->lease;
    const struct device *device = host_device(host, lease->device);
    if (!device)
        return fail(err, ERR_HOST, "%s has no device %s", host->name, lease->device);
    task->setup.device = *(struct device *)record_copy(&device_type, device, task->arena);
    const struct stack *stack = host_stack(host, lease->stack, device->backend);
    if (!stack)
        return fail(err, ERR_HOST, "%s has no stack \"%s\"; see `gpufarm stack list` there",
                    host->name, lease->stack);
    task->setup.stack = *(struct stack *)record_copy(&stack_type, stack, task->arena);
    /* Any other variable, such as LD_PRELOAD, would let a job run code of its choosing. */
    for (size_t i = 0; i < lease->n_variables; i++)
        if (!variable_matters(lease->variables[i].name))
            return fail(err, ERR_REFUSED, "a job may not set %s", lease->variables[i].name);
    if (task->setup.code && task->setup.code->kind == CODE_PYTHON &&
        python_needs_no_stack(stack->name, device))
        return 0;
    return stack_fit(stack, device, err);
}

/* The coordinator sends no code to a host that refuses it, but the refusal does not rest on that.
 */
static int bind_to_code(struct task *task, const struct host *host, struct error *err)
{
    const struct lease *lease = task->lease;
    const struct code *code =
        lease->n_jobs ? code_of_key(lease->codes, lease->n_codes, lease->jobs->case_key) : NULL;
    if (!code)
        return 0;
    if (!text_empty(host->code_refusal))
        return fail(err, ERR_REFUSED, "%s: %s", host->name, host->code_refusal);
    if (!sha256_is_valid(code->hash))
        return fail(err, ERR_REFUSED, "%s has no valid hash", code->name);
    task->setup.code = record_copy(&code_type, code, task->arena);
    task->setup.n_code = 1;
    return 0;
}

struct task *task_new(const struct lease *lease, const struct host *host, const char *cache_folder,
                      const struct code_rules *rules, struct pool *pool)
{
    struct arena *arena = arena_new();
    struct task *task = ARENA_NEW(arena, struct task, 1);
    *task = (struct task){
        .arena = arena,
        .lease = lease,
        .pool = pool,
        .setup = {.variables = lease->variables,
                  .n_variables = lease->n_variables,
                  .cache_folder = cache_folder,
                  .rules = *rules},
        .attempts = attempts_new(lease->jobs, lease->n_jobs, on_settled, task),
        .step_arena = arena_new(),
        .results = g_array_new(FALSE, FALSE, sizeof(struct result)),
    };
    struct error cause;
    if (bind_to_code(task, host, &cause) < 0 || bind_to_host(task, host, &cause) < 0)
        attempts_abandon(task->attempts, cause.text);
    assume_environment(task);
    return task;
}

void task_set_turn(struct task *task, const struct turn *turn)
{
    task->turn = *turn;
}

static void release_runner(struct task *task, bool sound)
{
    if (task->runner)
        pool_give_back(task->runner, sound, task->looked_ms);
    task->runner = NULL;
    task->batch = NULL;
    task->batch_sent = false;
}

void task_free(struct task *task)
{
    release_runner(task, false);
    attempts_free(task->attempts);
    arena_free(task->step_arena);
    g_array_unref(task->results);
    arena_free(task->arena);
}

/* The runner's own faults */

/* `what`, then the end of what the runner printed, on one line. */
static char *with_output(const struct task *task, const char *what)
{
    const char *output = process_output(task->runner->process);
    size_t length = strlen(output);
    g_autofree char *tail = g_strdup(output + length - MIN(length, QUOTED_OUTPUT_BYTES));
    g_autofree char *printable = text_printable(g_strstrip(g_strdelimit(tail, "\r\n\t", ' ')));
    return *printable ? g_strdup_printf("%s; it printed: %s", what, printable) : g_strdup(what);
}

/* Another runner gets a try, since this one may have been killed, or outlived its libraries. */
static void runner_failed(struct task *task, const char *cause)
{
    g_autofree char *what = g_strdup_printf(
        "%s: %s", task->batch_sent ? "the runner failed" : "the runner could not start", cause);
    g_autofree char *reason = task->runner ? with_output(task, what) : g_strdup(what);
    release_runner(task, false);
    if (++task->runner_faults >= RUNNER_FAULT_LIMIT)
        attempts_abandon(task->attempts, reason);
}

/* Batches */

static void count_work(struct task *task)
{
    int64_t now_us = g_get_monotonic_time();
    task->worked_us += now_us - task->counted_until_us;
    task->counted_until_us = now_us;
}

static void send_batch(struct task *task)
{
    struct process *process = task->runner->process;
    struct runner_progress *progress = process_progress(process);
    progress->started = 0;
    progress->finished = 0;
    process_forget_output(process);
    struct runner_batch batch = {task->lease->mode, task->batch->pipelined,
                                 task->batch->jobs, task->batch->n_jobs,
                                 task->turn,        task->lease->timeout_ms};
    channel_send(process_channel(process), RUNNER_BATCH, &batch);
    task->runner->used = true;
    task->batch_sent = true;
    task->environment = record_copy(&environment_type, task->runner->environment, task->arena);
    task->progress_seen = 0;
    task->stalled_ms = task->batch_ms = 0;
    task->counted_until_us = g_get_monotonic_time();
}

static void end_batch(struct task *task, enum batch_end_kind kind, const char *reason)
{
    const struct process *process = task->runner->process;
    const struct runner_progress *progress = process_progress(process);
    struct batch_end end = {.kind = kind,
                            .started = progress->started,
                            .finished = progress->finished,
                            .reason = reason,
                            .output = process_output(process),
                            .slow = task->batch_ms > task->lease->timeout_ms / 2};
    count_work(task);
    task->runner_faults = 0;
    release_runner(task, attempts_end(task->attempts, &end));
}

static void take_results(struct task *task, const struct runner_results *group)
{
    for (size_t i = 0; i < group->n_results; i++) {
        if (!attempts_report(task->attempts, &group->results[i])) {
            end_batch(task, BATCH_CRASHED, "the process sent a result out of turn");
            return;
        }
    }
    count_work(task);
    task->saw_job_finish = true;
    if (group->ends_batch)
        end_batch(task, BATCH_RETURNED, NULL);
}

static void take_message(struct task *task, const struct runner_message *message)
{
    struct runner *runner = task->runner;
    if (message->kind == RUNNER_ENVIRONMENT) {
        runner->environment = record_copy(&environment_type, message->body, runner->arena);
        task->environment = record_copy(&environment_type, message->body, task->arena);
    } else if (message->kind == RUNNER_RESULTS && task->batch_sent) {
        take_results(task, message->body);
    } else if (message->kind == RUNNER_FAILURE) {
        runner_failed(task, ((const struct failure *)message->body)->text);
    } else {
        runner_failed(task, "it sent a message out of turn");
    }
}

static void take_death(struct task *task)
{
    int wait_status = process_wait_status(task->runner->process);
    g_autofree char *how = child_describe_end(wait_status);
    bool killed = child_was_killed_from_outside(wait_status);
    g_autofree char *reason =
        killed ? g_strdup_printf("the process was killed by %s; the host may be out of memory", how)
               : g_strdup_printf("the process ended with %s", how);
    if (task->batch_sent)
        end_batch(task, killed ? BATCH_LOST : BATCH_CRASHED, reason);
    else
        runner_failed(task, reason);
}

/* Time */

static void look_at_clock(struct task *task, int64_t now_ms)
{
    int64_t passed_ms = MIN(now_ms - task->looked_ms, LONGEST_TICK_MS);
    task->looked_ms = now_ms;
    if (!task->runner)
        return;
    if (passed_ms > 0 && process_is_suspended(task->runner->process)) {
        task->suspended_ms += passed_ms;
        return;
    }
    task->batch_ms += passed_ms;
    task->stalled_ms += passed_ms;
    if (!task->batch_sent)
        return;
    const struct runner_progress *progress = process_progress(task->runner->process);
    size_t marks = progress->started + progress->finished;
    if (marks != task->progress_seen)
        task->stalled_ms = task->suspended_ms = 0;
    task->progress_seen = marks;
}

/* A job's limit applies while a job is in flight; the rest is the runner's own work. */
static bool enforce_limit(struct task *task)
{
    const struct process *process = task->runner->process;
    const struct runner_progress *progress = process_progress(process);
    bool in_job = task->batch_sent && progress->started > progress->finished;
    bool suspended = task->suspended_ms > task->lease->timeout_ms;
    int64_t limit_ms = in_job ? task->lease->timeout_ms : START_LIMIT_MS;
    bool has_grace = task->setup.n_code > 0 && task->setup.code->kind != CODE_LIBRARY;
    if (task->stalled_ms <= limit_ms + (has_grace ? SUBJECT_GRACE_MS : 0) && !suspended)
        return false;

    g_autofree char *limit = text_from_duration_ms(limit_ms);
    g_autofree char *reason = suspended ? g_strdup("the process was suspended")
                              : in_job  ? g_strdup_printf("still running after %s", limit)
                                        : g_strdup_printf("the process was silent for %s", limit);
    if (task->batch_sent)
        end_batch(task, in_job && !suspended ? BATCH_HUNG : BATCH_LOST, reason);
    else
        runner_failed(task, reason);
    return true;
}

/* Steps */

static bool find_runner(struct task *task)
{
    if (!task->batch)
        task->batch = attempts_next(task->attempts);
    if (!task->batch) {
        task->done = true;
        return true;
    }
    struct error cause;
    int got = pool_take(task->pool, &task->setup, task->batch, &task->runner, &cause);
    if (got < 0)
        runner_failed(task, cause.text);
    task->stalled_ms = task->suspended_ms = 0;
    return got != 0;
}

static bool follow_runner(struct task *task)
{
    struct process *process = task->runner->process;
    struct runner_message message;
    struct error cause;
    int got = channel_take(process_channel(process), task->step_arena, &message, &cause);
    if (got > 0)
        take_message(task, &message);
    else if (got < 0 && task->batch_sent)
        end_batch(task, BATCH_CRASHED, cause.text);
    else if (got < 0)
        runner_failed(task, cause.text);
    else if (process_has_ended(process))
        take_death(task);
    else if (process_dying_ms(process) >= 0)
        return false; /* its exit status is worth waiting for */
    else if (task->runner->environment && !task->batch_sent)
        send_batch(task);
    else
        return enforce_limit(task);
    return true;
}

bool task_advance(struct task *task, int64_t now_ms)
{
    if (task->done || task_has_results(task))
        return false;
    g_array_set_size(task->results, 0);
    task->n_taken = 0;
    task->saw_job_finish = false;
    arena_clear(task->step_arena);
    look_at_clock(task, now_ms);
    return task->runner ? follow_runner(task) : find_runner(task);
}

void task_wake(const struct task *task, struct wakeup *wakeup)
{
    if (task->runner)
        wakeup_within(wakeup, TICK_MS);
}

bool task_has_results(const struct task *task)
{
    return task->n_taken < task->results->len;
}

struct results_request task_take_results(struct task *task)
{
    struct results_request request = {
        .lease = task->lease->id,
        .run = task->lease->run,
        .environment = *task->environment,
        .results = &g_array_index(task->results, struct result, task->n_taken),
        .n_results = MIN(task->results->len - task->n_taken, REQUEST_RESULTS),
        .elapsed_us = task->worked_us,
    };
    task->n_taken += request.n_results;
    task->worked_us = 0;
    return request;
}

bool task_is_done(const struct task *task)
{
    return task->done;
}

bool task_is_between_cases(const struct task *task)
{
    return !task->batch_sent || task->saw_job_finish;
}

bool task_fits_host(const struct task *task, const struct host *host)
{
    const struct device *device = host_device(host, task->lease->device);
    if (!device || !record_equal(&device_type, device, &task->setup.device))
        return false;
    const struct stack *stack = host_stack(host, task->lease->stack, device->backend);
    return stack && record_equal(&stack_type, stack, &task->setup.stack);
}
