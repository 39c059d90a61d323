/* The scheduler's life, and the lives of its runs. */
#include "coordinator/sched/state.h"

#include "schema/base/text.h"

#define STALL_MS 2000 /* a longer gap between ticks is our silence, not the agents' */
/* Stuck time is stored in these steps, so after a restart agents have at least one to come back. */
#define STUCK_STEP_MS 60000
#define RUNS_PER_TICK 128 /* a longer queue is reviewed in turns */

void sched_note(const struct sched *sched, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *news = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    EFFECT(sched, noted, news);
}

struct sched *sched_new(const struct sched_effects *effects, int64_t next_lease, int64_t now_ms)
{
    struct sched *sched = g_new0(struct sched, 1);
    sched->effects = *effects;
    sched->runs = g_ptr_array_new();
    sched->agents = g_ptr_array_new_with_free_func(agent_free);
    sched->sessions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, session_free);
    sched->grants = g_hash_table_new(g_int64_hash, g_int64_equal);
    sched->shares = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sched->next_lease = next_lease;
    sched->epoch = 1;
    sched->ticked_ms = now_ms;
    return sched;
}

static void run_remove(struct sched *sched, struct run *run)
{
    g_autoptr(GList) grants = g_hash_table_get_keys(run->grants);
    for (GList *link = grants; link; link = link->next)
        grant_remove(sched, link->data);
    for (size_t i = 0; i < run->plan->n_targets; i++) {
        struct target *target = &run->targets[i];
        for (guint j = 0; j < target->slots->len; j++)
            g_ptr_array_remove(((struct slot *)AT(target->slots, j))->targets, target);
        g_ptr_array_unref(target->slots);
        g_queue_clear_full(&target->returned, batch_free);
        g_free(target->blocked);
    }
    g_ptr_array_remove(sched->runs, run);
    g_hash_table_unref(run->grants);
    jobset_free(run->fresh);
    run_plan_free(run->plan);
    g_free(run->targets);
    g_free(run->rivals);
    g_free(run);
    sched->epoch++;
}

void sched_free(struct sched *sched)
{
    while (sched->runs->len > 0)
        run_remove(sched, AT(sched->runs, 0));
    g_ptr_array_unref(sched->runs);
    g_ptr_array_unref(sched->agents);
    g_hash_table_unref(sched->sessions);
    g_hash_table_unref(sched->grants);
    g_hash_table_unref(sched->shares);
    g_free(sched);
}

static GPtrArray *find_slots(const struct sched *sched, const struct run_plan *run,
                             const struct target_plan *target)
{
    GPtrArray *slots = g_ptr_array_new();
    for (guint i = 0; i < sched->agents->len; i++) {
        const struct agent *agent = AT(sched->agents, i);
        for (guint j = 0; j < agent->slots->len; j++) {
            if (slot_can_run(AT(agent->slots, j), run, target))
                g_ptr_array_add(slots, AT(agent->slots, j));
        }
    }
    return slots;
}

void sched_preview(const struct sched *sched, struct run_plan *plan)
{
    for (size_t i = 0; i < plan->n_targets; i++) {
        struct target_plan *target = &plan->targets[i];
        if (target->summary.jobs == 0)
            continue;
        bool stuck;
        g_autoptr(GPtrArray) slots = find_slots(sched, plan, target);
        g_autofree char *reason = match_explain(sched, plan, target, slots, &stuck);
        target->summary.blocked = arena_text(plan->arena, reason ? reason : "");
    }
}

static void target_init(struct sched *sched, struct run *run, size_t position)
{
    struct target *target = &run->targets[position];
    int64_t cases = grid_size(run->plan->grid);
    target->run = run;
    target->plan = &run->plan->targets[position];
    target->cursor = (int64_t)position * cases;
    target->end = target->cursor + cases;
    target->open = target->fresh = jobset_count(run->fresh, target->cursor, target->end);
    if (!text_empty(target->plan->summary.blocked))
        target->blocked = g_strdup(target->plan->summary.blocked);
    target->slots = find_slots(sched, run->plan, target->plan);
    for (guint i = 0; i < target->slots->len; i++)
        g_ptr_array_add(((struct slot *)AT(target->slots, i))->targets, target);
    run->open += target->open;
}

static struct share *share_of(struct sched *sched, const char *submitter)
{
    if (!g_hash_table_contains(sched->shares, submitter))
        g_hash_table_insert(sched->shares, g_strdup(submitter), g_new0(struct share, 1));
    return g_hash_table_lookup(sched->shares, submitter);
}

void sched_add_run(struct sched *sched, struct run_plan *plan, int64_t age_ms, int64_t now_ms)
{
    struct run *run = g_new0(struct run, 1);
    run->plan = plan;
    run->fresh = jobset_copy(plan->open);
    run->submitted_ms = now_ms - age_ms;
    run->moving_ms = now_ms - plan->stuck_ms;
    run->submitter = share_of(sched, plan->submitted_by);
    run->grants = g_hash_table_new(NULL, NULL);
    run->targets = g_new0(struct target, plan->n_targets);
    for (size_t i = 0; i < plan->n_targets; i++)
        target_init(sched, run, i);
    g_ptr_array_add(sched->runs, run);
    if (!text_empty(plan->session))
        session_expect(sched, plan->session, "", now_ms);
    sched->epoch++;
}

struct run *run_find(const struct sched *sched, int64_t id)
{
    for (guint i = 0; i < sched->runs->len; i++) {
        struct run *run = AT(sched->runs, i);
        if (run->plan->id == id)
            return run;
    }
    return NULL;
}

const struct run_plan *sched_run(const struct sched *sched, int64_t run)
{
    const struct run *found = run_find(sched, run);
    return found ? found->plan : NULL;
}

static void set_blocked(const struct sched *sched, struct target *target, const char *reason)
{
    if (g_strcmp0(reason, target->blocked) == 0)
        return;
    g_free(target->blocked);
    target->blocked = g_strdup(reason);
    EFFECT(sched, target_blocked, target->plan, reason ? reason : "");
}

void run_end(struct sched *sched, struct run *run, enum run_state state)
{
    for (size_t i = 0; i < run->plan->n_targets; i++) {
        if (run->targets[i].open == 0)
            set_blocked(sched, &run->targets[i], NULL);
    }
    run->plan->state = state;
    EFFECT(sched, run_changed, run->plan);
    run_remove(sched, run);
}

void sched_cancel(struct sched *sched, int64_t run)
{
    struct run *found = run_find(sched, run);
    if (found)
        run_end(sched, found, RUN_CANCELLED);
}

struct target *run_target_of(const struct run *run, int64_t job)
{
    return &run->targets[job / grid_size(run->plan->grid)];
}

bool run_close_job(struct run *run, int64_t job)
{
    if (!jobset_remove(run->plan->open, job))
        return false;
    struct target *target = run_target_of(run, job);
    target->fresh -= jobset_remove(run->fresh, job);
    target->open--;
    run->open--;
    return true;
}

void batch_free(void *batch)
{
    g_array_unref(((struct batch *)batch)->jobs);
    g_free(batch);
}

bool batch_trim(struct batch *batch, const struct run *run)
{
    guint count = batch->jobs->len;
    while (count > 0 &&
           !jobset_has(run->plan->open, g_array_index(batch->jobs, int64_t, count - 1)))
        count--;
    g_array_set_size(batch->jobs, count);
    return count > 0;
}

void run_return_jobs(struct sched *sched, struct run *run, const GArray *jobs,
                     const struct troubles *troubles)
{
    const struct target *previous = NULL;
    struct batch *batch = NULL;
    for (guint i = jobs->len; i-- > 0;) {
        int64_t job = g_array_index(jobs, int64_t, i);
        struct target *target = run_target_of(run, job);
        if (!batch || target != previous) {
            batch = g_new(struct batch, 1);
            *batch = (struct batch){g_array_new(FALSE, FALSE, sizeof job), *troubles};
            g_queue_push_tail(&target->returned, batch);
            sched->epoch++;
        }
        g_array_append_val(batch->jobs, job);
        previous = target;
    }
}

int64_t target_waiting(struct target *target)
{
    int64_t waiting = target->fresh;
    for (GList *link = target->returned.head, *next; link; link = next) {
        struct batch *batch = link->data;
        next = link->next;
        if (batch_trim(batch, target->run)) {
            waiting += batch->jobs->len;
        } else {
            batch_free(batch);
            g_queue_delete_link(&target->returned, link);
        }
    }
    return waiting;
}

static void review_target(const struct sched *sched, struct target *target)
{
    if (target_waiting(target) == 0) {
        target->stuck = false;
        set_blocked(sched, target, NULL);
        return;
    }
    /* Saying why nothing fits looks at the whole fleet, and depends on nothing else. */
    if (target->stuck && target->slots->len == 0 && target->explained == sched->fleet_changes)
        return;
    g_autofree char *reason =
        match_explain(sched, target->run->plan, target->plan, target->slots, &target->stuck);
    set_blocked(sched, target, reason);
    target->explained = sched->fleet_changes;
}

/* How long a run may be stuck. One with a deadline waits until then. */
static int64_t patience_ms(const struct run_plan *plan)
{
    if (!text_empty(plan->session))
        return 0;
    return plan->matrix->deadline_ms > 0 ? INT64_MAX : BLOCKED_LIMIT_MS;
}

static void note_stuck_time(const struct sched *sched, const struct run *run, int64_t now_ms)
{
    int64_t stuck_ms = (now_ms - run->moving_ms) / STUCK_STEP_MS * STUCK_STEP_MS;
    if (stuck_ms == run->plan->stuck_ms)
        return;
    run->plan->stuck_ms = stuck_ms;
    EFFECT(sched, run_stuck, run->plan);
}

static void review_run(struct sched *sched, struct run *run, int64_t now_ms)
{
    g_autoptr(GList) grants = g_hash_table_get_keys(run->grants);
    for (GList *link = grants; link; link = link->next) {
        if (!((struct grant *)link->data)->session)
            grant_refresh(sched, link->data);
    }
    bool stuck = true;
    for (size_t i = 0; i < run->plan->n_targets; i++) {
        struct target *target = &run->targets[i];
        review_target(sched, target);
        stuck = stuck && (target->open == 0 || target->stuck);
    }
    if (!stuck)
        run->moving_ms = now_ms;
    int64_t deadline_ms = run->plan->matrix->deadline_ms;
    if (run->open == 0)
        run_end(sched, run, RUN_FINISHED);
    else if (deadline_ms > 0 && now_ms - run->submitted_ms >= deadline_ms)
        run_end(sched, run, RUN_EXPIRED);
    else if (stuck && run->share.held == 0 && now_ms - run->moving_ms >= patience_ms(run->plan))
        run_end(sched, run, RUN_BLOCKED);
    else
        note_stuck_time(sched, run, now_ms);
}

void sched_tick(struct sched *sched, int64_t now_ms)
{
    int64_t gap_ms = now_ms - sched->ticked_ms;
    sched->ticked_ms = now_ms;
    sessions_expire(sched, gap_ms > STALL_MS ? gap_ms : 0, now_ms);
    for (guint left = MIN(sched->runs->len, RUNS_PER_TICK); left > 0; left--) {
        if (sched->unreviewed == 0 || sched->unreviewed > sched->runs->len)
            sched->unreviewed = sched->runs->len;
        review_run(sched, AT(sched->runs, --sched->unreviewed), now_ms);
    }
    sched->epoch++;
}
