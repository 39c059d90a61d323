/* Answering pulls: whose turn it is, and how many jobs a lease gets. */
#include "coordinator/sched/state.h"

/* A lease is long enough to hide the round trip and its commit, and short enough that another
 * run's turn comes soon. */
#define LEASE_US 500000.0
#define SHORTEST_USEFUL_US 10000.0 /* a tail is not split finer than this */
#define FIRST_LEASE_JOBS 16        /* before anything of the target has been timed */
#define FIRST_GPU_LEASE_JOBS 512   /* of our own cases, so as to outlast the first round trip */
#define MAX_LEASE_JOBS 2048
/* About what the coordinator stores in a second. More than this in long leases would only queue up
 * here as reports, ahead of every heartbeat and command. */
#define MAX_JOBS_IN_A_ROUND 65536
/* For one dispatch, so that requests are read meanwhile, and the first results size the rest. */
#define LEASES_AT_ONCE 64
#define JOBS_AT_ONCE 4096
#define MAX_LEASES_PER_DEVICE 8
#define FRESH_PULL_MS (3 * HEARTBEAT_MS) /* an agent that has been silent longer may be gone */

#define JOB_OVERHEAD_US 50.0
/* A modest device of each back end; a target's pace corrects it. */
static const struct {
    double flops_per_us, bytes_per_us;
} typical_speed[BACKENDS] = {[BACKEND_CPU] = {2e3, 1e3}, [BACKEND_CUDA] = {5e5, 1e5}};

/* Jobs that a slot may take. */
struct offer {
    struct target *target;
    struct batch *batch; /* NULL for fresh jobs */
    int64_t allowance;
};

static const struct troubles no_troubles;

static bool is_timed(const struct target *target)
{
    return target->run->plan->matrix->mode == MODE_PERF;
}

static struct offer find_offer(const struct slot *slot, struct target *target, int64_t now_ms)
{
    for (GList *link = target->returned.head; link; link = link->next) {
        struct batch *batch = link->data;
        if (!batch_trim(batch, target->run))
            continue;
        int64_t allowance = standing_allowance(slot, target, &batch->troubles, now_ms);
        if (allowance > 0)
            return (struct offer){target, batch, allowance};
    }
    int64_t allowance = target->fresh ? standing_allowance(slot, target, &no_troubles, now_ms) : 0;
    return (struct offer){allowance > 0 ? target : NULL, NULL, allowance};
}

static bool share_is_smaller(const struct share *a, const struct share *b)
{
    return a->held != b->held ? a->held < b->held : a->last_lease < b->last_lease;
}

/* Priority first; then submitters, and within one submitter runs, share the devices evenly. */
static bool goes_before(const struct run *a, const struct run *b)
{
    if (a->plan->matrix->priority != b->plan->matrix->priority)
        return a->plan->matrix->priority > b->plan->matrix->priority;
    if (a->submitter != b->submitter)
        return share_is_smaller(a->submitter, b->submitter);
    return share_is_smaller(&a->share, &b->share);
}

/* Within a run the first target with work wins, so a device finishes one stack before the next. */
static struct offer best_offer(const struct slot *slot, int64_t now_ms)
{
    struct offer best = {0};
    for (guint i = 0; i < slot->targets->len; i++) {
        struct target *target = AT(slot->targets, i);
        if (best.target && !goes_before(target->run, best.target->run))
            continue;
        struct offer offer = find_offer(slot, target, now_ms);
        if (offer.target && (!is_timed(target) || rivals_suit(slot, target)))
            best = offer;
    }
    return best;
}

static bool isolates(const struct troubles *troubles)
{
    return troubles->losses >= LOSSES_TO_ISOLATE;
}

static bool may_hold_more(const struct agent *agent)
{
    const GPtrArray *grants = agent->session->grants;
    if (grants->len == 0)
        return true;
    return !agent->session->running_dry &&
           grants->len < MAX_LEASES_PER_DEVICE * agent->slots->len &&
           !isolates(&((struct grant *)AT(grants, 0))->troubles);
}

/* The next job of the offer, which stays in the queue; -1 if there is none. */
static int64_t peek_job(const struct offer *offer)
{
    struct target *target = offer->target;
    struct batch *batch = offer->batch;
    if (batch && !batch_trim(batch, target->run))
        return -1;
    if (batch)
        return g_array_index(batch->jobs, int64_t, batch->jobs->len - 1);
    target->cursor = jobset_next(target->run->fresh, target->cursor, target->end);
    return target->cursor < target->end ? target->cursor : -1;
}

static void take_job(const struct offer *offer, int64_t job)
{
    if (offer->batch)
        g_array_set_size(offer->batch->jobs, offer->batch->jobs->len - 1);
    else
        offer->target->fresh -= jobset_remove(offer->target->run->fresh, job);
}

/* What is left of the target, divided among the devices that could start on it now. */
static int64_t even_part(struct target *target)
{
    int64_t ready = 0;
    for (guint i = 0; i < target->slots->len; i++)
        ready += slot_is_ready(AT(target->slots, i));
    return target_waiting(target) / MAX(ready, 1) + 1;
}

/* The longest lease that each of the target's devices could have in one round. */
static int64_t part_of_round(const struct target *target)
{
    return CLAMP(MAX_JOBS_IN_A_ROUND / target->slots->len, FIRST_LEASE_JOBS, MAX_LEASE_JOBS);
}

static bool round_is_full(const struct sched *sched)
{
    return sched->leased_jobs + MAX_LEASE_JOBS > MAX_JOBS_IN_A_ROUND;
}

static int64_t most_jobs(const struct sched *sched, const struct target *target,
                         enum backend backend)
{
    int64_t most = round_is_full(sched) ? part_of_round(target) : MAX_LEASE_JOBS;
    if (target->pace > 0)
        return most;
    bool is_predictable = backend == BACKEND_CUDA && target->run->plan->matrix->n_codes == 0;
    return MIN(most, is_predictable ? FIRST_GPU_LEASE_JOBS : FIRST_LEASE_JOBS);
}

/* While the coordinator is the limit, short leases would only add to its work, so a pull waits for
 * room for a long one. Once it has caught up, no device is left idle. */
static bool lacks_room(const struct sched *sched)
{
    return sched->is_behind && round_is_full(sched);
}

static bool would_be_cut_short(const struct target *target)
{
    int64_t part = part_of_round(target);
    return target->pace > 0 && part < MAX_LEASE_JOBS && (double)part * target->job_us < LEASE_US;
}

static double estimate_us(const struct test_case *test, enum backend backend)
{
    struct case_cost cost = case_cost(test);
    return JOB_OVERHEAD_US + cost.flops / typical_speed[backend].flops_per_us +
           cost.bytes / typical_speed[backend].bytes_per_us;
}

/* Moves jobs from the queue to `lease`, and returns their estimated time. */
static double fill_lease(struct lease *lease, const struct offer *offer, enum backend backend,
                         struct arena *arena)
{
    struct target *target = offer->target;
    bool timed = target->pace > 0;
    double pace = timed ? target->pace : 1;
    int64_t part = even_part(target);
    const struct matrix *matrix = target->run->plan->matrix;
    const struct code *leased_code = NULL;
    double total_us = 0;
    for (int64_t taken = 0; taken < offer->allowance; taken++) {
        int64_t index = peek_job(offer);
        if (index < 0)
            break;
        struct test_case test;
        const struct block *block = run_plan_case(target->run->plan, index, &test);
        double job_us = estimate_us(&test, backend);
        double limit_us = taken < part ? LEASE_US : timed ? SHORTEST_USEFUL_US : 0;
        const struct code *code = code_of_case(matrix->codes, matrix->n_codes, &test);
        if (taken > 0 && ((total_us + job_us) * pace > limit_us || code != leased_code))
            break;
        leased_code = code;
        take_job(offer, index);
        total_us += job_us;
        ARENA_APPEND(arena, lease, jobs, plan_job(index, block, &test, arena));
    }
    return total_us;
}

static void fill_group(struct lease *lease, const struct offer *offer, const struct slot *slot,
                       struct arena *arena)
{
    int64_t leader = peek_job(offer);
    take_job(offer, leader);
    rivals_fill_lease(lease, slot, offer->target->run, leader, offer->allowance, arena);
}

static void add_codes(struct lease *lease, const struct matrix *matrix, struct arena *arena)
{
    for (size_t i = 0; i < lease->n_jobs && matrix->n_codes > 0; i++) {
        const struct code *code =
            code_of_key(matrix->codes, matrix->n_codes, lease->jobs[i].case_key);
        if (code && !codes_find(lease->codes, lease->n_codes, code->name))
            ARENA_APPEND(arena, lease, codes, *code);
    }
}

static struct lease empty_lease(int64_t id, const struct slot *slot, const struct target *target)
{
    const struct run_plan *run = target->run->plan;
    const struct target_summary *summary = &target->plan->summary;
    return (struct lease){
        .id = id,
        .run = run->uuid,
        .device = slot->device->uuid,
        .stack = summary->stack,
        .variables = summary->variables,
        .n_variables = summary->n_variables,
        .mode = run->matrix->mode,
        .timeout_ms =
            run->matrix->timeout_ms > 0 ? run->matrix->timeout_ms : DEFAULT_JOB_TIMEOUT_MS,
    };
}

static void grant_offer(struct sched *sched, struct slot *slot, const struct offer *offer,
                        int64_t now_ms)
{
    struct target *target = offer->target;
    struct run_plan *run = target->run->plan;
    struct session *session = slot->agent->session;
    struct troubles troubles = offer->batch ? offer->batch->troubles : no_troubles;
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct lease lease = empty_lease(sched->next_lease++, slot, target);
    double total_us = 0;
    if (is_timed(target))
        fill_group(&lease, offer, slot, arena);
    else
        total_us = fill_lease(&lease, offer, slot->device->backend, arena);
    add_codes(&lease, run->matrix, arena);
    int64_t *jobs = ARENA_NEW(arena, int64_t, lease.n_jobs);
    for (size_t i = 0; i < lease.n_jobs; i++)
        jobs[i] = lease.jobs[i].index;
    struct lease_record record = {
        .id = lease.id,
        .run = run->id,
        .host = slot->agent->record.host.name,
        .owner = session->owner,
        .session = session->uuid,
        .device = lease.device,
        .held = true,
        .losses = troubles.losses,
        .jobs = jobs,
        .n_jobs = lease.n_jobs,
    };
    struct grant *grant = grant_add(sched, target, &record, session, now_ms);
    grant->troubles = troubles;
    grant->estimate_us = total_us;
    standing_leased(slot, target, now_ms);
    if (run->state == RUN_QUEUED) {
        run->state = RUN_RUNNING;
        EFFECT(sched, run_changed, run);
    }
    EFFECT(sched, lease_granted, &record, &lease, g_bytes_get_data(slot->ticket, NULL));
    slot_unpark(sched, slot);
}

static void serve_slot(struct sched *sched, struct slot *slot, int64_t now_ms)
{
    struct session *session = slot->agent->session;
    if (!slot_is_ready(slot) || now_ms - session->heard_ms > FRESH_PULL_MS ||
        !may_hold_more(slot->agent))
        return;
    struct offer offer = best_offer(slot, now_ms);
    slot->waits_for_room = offer.target && lacks_room(sched) && would_be_cut_short(offer.target);
    if (!offer.target || slot->waits_for_room)
        return;
    bool alone = offer.batch && isolates(&offer.batch->troubles);
    session->running_dry = alone && session->grants->len > 0;
    if (session->running_dry)
        return;
    if (alone)
        offer.allowance = 1;
    else if (!is_timed(offer.target))
        offer.allowance =
            MIN(offer.allowance, most_jobs(sched, offer.target, slot->device->backend));
    grant_offer(sched, slot, &offer, now_ms);
}

bool sched_dispatch(struct sched *sched, int64_t now_ms)
{
    int64_t lease_limit = sched->next_lease + LEASES_AT_ONCE;
    int64_t job_limit = sched->leased_jobs + JOBS_AT_ONCE;
    for (GList *link = sched->parked.head, *next; link; link = next) {
        struct slot *slot = link->data;
        next = link->next;
        bool has_got_room = slot->waits_for_room && !lacks_room(sched);
        if (slot->tried_epoch == sched->epoch && !has_got_room)
            continue;
        if (sched->next_lease >= lease_limit || sched->leased_jobs >= job_limit)
            return true;
        slot->tried_epoch = sched->epoch;
        slot->waits_for_room = false;
        serve_slot(sched, slot, now_ms);
    }
    return sched->is_behind;
}

void sched_set_behind(struct sched *sched, bool is_behind)
{
    sched->is_behind = is_behind;
}
