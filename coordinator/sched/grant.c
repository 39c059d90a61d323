/* A lease from its grant on: its results, and its jobs when its holder goes. */
#include "coordinator/sched/state.h"

#include <inttypes.h>
#include <stdlib.h>

#define SLOWEST_PACE 1e9
#define FASTEST_PACE 1e-3

struct grant *grant_find(const struct sched *sched, int64_t id)
{
    return g_hash_table_lookup(sched->grants, &id);
}

struct grant *grant_add(struct sched *sched, struct target *target,
                        const struct lease_record *record, struct session *session, int64_t now_ms)
{
    struct grant *grant = g_new0(struct grant, 1);
    struct arena *arena = grant->arena = arena_new();
    grant->record = *record;
    grant->record.host = arena_text(arena, record->host);
    grant->record.owner = arena_text(arena, record->owner);
    grant->record.session = arena_text(arena, record->session);
    grant->record.device = arena_text(arena, record->device);
    grant->record.jobs = arena_copy(arena, record->jobs, record->n_jobs, sizeof *record->jobs);
    grant->settled = ARENA_NEW(arena, bool, record->n_jobs);
    grant->target = target;
    grant->session = session;
    grant->troubles.losses = record->losses;
    grant->remaining = (int64_t)record->n_jobs;
    grant->granted_ms = now_ms;
    struct run *run = target->run;
    g_hash_table_insert(sched->grants, &grant->record.id, grant);
    g_hash_table_add(run->grants, grant);
    if (session) {
        g_ptr_array_add(session->grants, grant);
        sched->leased_jobs += (int64_t)record->n_jobs;
        run->share.held++;
        run->submitter->held++;
        run->share.last_lease = run->submitter->last_lease = record->id;
    }
    return grant;
}

/* Jobs that were waiting after a loss keep their count, or one that takes the coordinator's own
 * host down could be tried for ever. */
static void restore_losses(struct sched *sched, const struct grant *grant)
{
    struct run *run = grant->target->run;
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < grant->record.n_jobs; i++) {
        int64_t job = grant->record.jobs[i];
        if (!jobset_remove(run->fresh, job))
            continue;
        run_target_of(run, job)->fresh--;
        g_array_append_val(jobs, job);
    }
    run_return_jobs(sched, run, jobs, &grant->troubles);
}

void sched_restore_lease(struct sched *sched, const struct lease_record *record, int64_t now_ms)
{
    struct run *run = run_find(sched, record->run);
    if (!run || record->n_jobs == 0)
        return;
    struct target *target = run_target_of(run, record->jobs[0]);
    struct session *session =
        record->held ? session_expect(sched, record->session, record->owner, now_ms) : NULL;
    struct grant *grant = grant_add(sched, target, record, session, now_ms);
    if (!session && record->losses > 0)
        restore_losses(sched, grant);
    /* A job that is in two held leases was an error in the older, which is restored second. */
    for (size_t i = 0; session && i < record->n_jobs; i++) {
        grant->settled[i] = !jobset_remove(run->fresh, record->jobs[i]);
        run_target_of(run, record->jobs[i])->fresh -= !grant->settled[i];
    }
}

static void unhold(struct sched *sched, struct grant *grant)
{
    struct session *session = g_steal_pointer(&grant->session);
    if (!session)
        return;
    g_ptr_array_remove(session->grants, grant);
    sched->leased_jobs -= (int64_t)grant->record.n_jobs;
    grant->target->run->share.held--;
    grant->target->run->submitter->held--;
    for (guint i = 0; session->agent && i < session->agent->slots->len; i++)
        ((struct slot *)AT(session->agent->slots, i))->tried_epoch = 0;
}

void grant_remove(struct sched *sched, struct grant *grant)
{
    unhold(sched, grant);
    g_hash_table_remove(sched->grants, &grant->record.id);
    g_hash_table_remove(grant->target->run->grants, grant);
    arena_free(grant->arena);
    g_free(grant);
}

static bool awaits(const struct grant *grant, size_t position)
{
    return !grant->settled[position] &&
           jobset_has(grant->target->run->plan->open, grant->record.jobs[position]);
}

bool grant_refresh(struct sched *sched, struct grant *grant)
{
    grant->remaining = 0;
    for (size_t i = 0; i < grant->record.n_jobs; i++)
        grant->remaining += awaits(grant, i);
    if (grant->remaining > 0)
        return true;
    EFFECT(sched, lease_forgotten, grant->record.id);
    grant_remove(sched, grant);
    return false;
}

/* Every result is for a different job that has none, and all are for one target. */
static void accept_results(struct sched *sched, const struct grant *grant,
                           const struct environment *environment, const struct result **results,
                           size_t n_results)
{
    if (n_results == 0)
        return;
    struct run *run = grant->target->run;
    struct accepted accepted = {
        .run = run->plan,
        .target = run_target_of(run, results[0]->job)->plan,
        .host = grant->record.host,
        .environment = environment,
        .results = results,
        .n_results = n_results,
    };
    for (size_t i = 0; i < accepted.n_results; i++) {
        run_close_job(run, accepted.results[i]->job);
        run->plan->failed += status_is_failure(accepted.results[i]->status);
    }
    run->moving_ms = sched->ticked_ms;
    EFFECT(sched, results_accepted, &accepted);
}

/* A lost host may be a network's doing, so this is an error and no verdict on the code. */
static void give_up(struct sched *sched, const struct grant *grant, int64_t job)
{
    const struct target_summary *summary = &run_target_of(grant->target->run, job)->plan->summary;
    g_autofree char *reason = g_strdup_printf(
        "the host vanished or its device broke each of the %d times that this job ran alone, last "
        "on %s; it may be taking hosts down",
        LOSSES_TO_GIVE_UP - LOSSES_TO_ISOLATE, grant->record.host);
    struct result result = result_unmeasured(job, STATUS_ERROR, reason);
    struct environment environment = {
        .device = summary->device,
        .stack = summary->stack,
        .variables = summary->variables,
        .n_variables = summary->n_variables,
    };
    environment.device.uuid = grant->record.device;
    accept_results(sched, grant, &environment, (const struct result *[]){&result}, 1);
    sched_note(sched, "run %" PRId64 ", job %" PRId64 ": %s", grant->record.run, job, reason);
}

void grant_release(struct sched *sched, struct grant *grant, bool lost)
{
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < grant->record.n_jobs; i++) {
        if (awaits(grant, i))
            g_array_append_val(jobs, grant->record.jobs[i]);
    }
    struct troubles troubles = grant->troubles;
    if (lost) {
        troubles.losses = ++grant->record.losses;
        troubles.lost_host = g_intern_string(grant->record.host);
    }
    if (troubles.losses >= LOSSES_TO_GIVE_UP && jobs->len == 1)
        give_up(sched, grant, g_array_index(jobs, int64_t, 0));
    else
        run_return_jobs(sched, grant->target->run, jobs, &troubles);
    unhold(sched, grant);
    EFFECT(sched, lease_released, &grant->record);
}

static int compare_jobs(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* The job's place in the lease, or -1. */
static ptrdiff_t position_of(const struct grant *grant, int64_t job)
{
    const struct lease_record *record = &grant->record;
    const int64_t *found = bsearch(&job, record->jobs, record->n_jobs, sizeof job, compare_jobs);
    return found ? found - record->jobs : -1;
}

/* A lease is forgotten once it has nothing left to give, so a report on one is a repeat, or comes
 * after its run's end, or is not ours to believe. */
static int check_forgotten(const struct sched *sched, const struct results_request *report,
                           struct error *err)
{
    for (guint i = 0; i < sched->runs->len; i++) {
        const struct run_plan *run = ((const struct run *)AT(sched->runs, i))->plan;
        if (strcmp(run->uuid, report->run) != 0)
            continue;
        for (size_t j = 0; j < report->n_results; j++) {
            const struct result *result = &report->results[j];
            if (result->status != STATUS_ERROR && jobset_has(run->open, result->job))
                return fail(err, ERR_REFUSED, "there is no lease %" PRId64 " in run %" PRId64,
                            report->lease, run->id);
        }
    }
    return 0;
}

static int check_report(const struct grant *grant, const struct results_request *report,
                        const char *owner, struct error *err)
{
    if (strcmp(grant->record.owner, owner) != 0 ||
        strcmp(grant->target->run->plan->uuid, report->run) != 0)
        return fail(err, ERR_REFUSED, "lease %" PRId64 " was never this agent's", report->lease);
    for (size_t i = 0; i < report->n_results; i++) {
        if (position_of(grant, report->results[i].job) < 0)
            return fail(err, ERR_REFUSED, "job %" PRId64 " is not in lease %" PRId64,
                        report->results[i].job, report->lease);
    }
    return 0;
}

/* The report's results that are news. A past holder's errors are not: those jobs are queued. */
static GPtrArray *settle(struct grant *grant, const struct results_request *report)
{
    GPtrArray *news = g_ptr_array_sized_new(report->n_results);
    for (size_t i = 0; i < report->n_results; i++) {
        struct result *result = &report->results[i];
        ptrdiff_t position = position_of(grant, result->job);
        if (!awaits(grant, position) || (result->status == STATUS_ERROR && !grant->session))
            continue;
        grant->settled[position] = true;
        g_ptr_array_add(news, result);
    }
    return news;
}

static bool is_group(const struct grant *grant)
{
    return grant->target->run->plan->matrix->mode == MODE_PERF;
}

/* Takes the errors out of `news` and queues their jobs again, unless they stand. Jobs that were
 * timed in turns with them go too, since they must be timed together again. */
static void retry_errors(struct sched *sched, const struct grant *grant, const struct slot *slot,
                         GPtrArray *news)
{
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    bool has_error = false;
    for (guint i = 0; i < news->len; i++)
        has_error |= ((const struct result *)AT(news, i))->status == STATUS_ERROR;
    struct troubles troubles = grant->troubles;
    if (!has_error || standing_errors_stand(sched, slot, grant, &troubles))
        return;
    for (guint i = news->len; i-- > 0;) {
        const struct result *result = AT(news, i);
        if (result->status != STATUS_ERROR && !is_group(grant))
            continue;
        g_array_append_val(jobs, result->job);
        g_ptr_array_remove_index(news, i);
    }
    g_array_sort(jobs, compare_jobs);
    run_return_jobs(sched, grant->target->run, jobs, &troubles);
}

static void learn_pace(struct grant *grant, const struct results_request *report)
{
    if (report->elapsed_us <= 0 || report->n_results == 0 || !(grant->estimate_us > 0))
        return;
    grant->reported += (double)report->n_results;
    grant->reported_us += (double)report->elapsed_us;
    double expected_us = grant->estimate_us * grant->reported / (double)grant->record.n_jobs;
    double pace = CLAMP(grant->reported_us / expected_us, FASTEST_PACE, SLOWEST_PACE);
    struct target *target = grant->target;
    target->pace = target->pace > 0 ? (target->pace + pace) / 2 : pace;
    target->job_us = grant->reported_us / grant->reported;
}

static void accept_news(struct sched *sched, const struct grant *grant,
                        const struct results_request *report, const GPtrArray *news)
{
    const struct result **results = (const struct result **)news->pdata;
    if (!is_group(grant)) {
        accept_results(sched, grant, &report->environment, results, news->len);
        return;
    }
    for (guint i = 0; i < news->len; i++) {
        size_t position = (size_t)(results[i] - report->results);
        bool has_own = position < report->n_environments;
        accept_results(sched, grant,
                       has_own ? &report->environments[position] : &report->environment,
                       &results[i], 1);
    }
}

int sched_report(struct sched *sched, const struct results_request *report, const char *owner,
                 int64_t now_ms, struct error *err)
{
    struct grant *grant = grant_find(sched, report->lease);
    if (!grant)
        return check_forgotten(sched, report, err);
    if (check_report(grant, report, owner, err) < 0)
        return -1;
    g_autoptr(GPtrArray) news = settle(grant, report);
    const struct agent *agent = grant->session ? grant->session->agent : NULL;
    struct slot *slot = agent ? agent_slot(agent, grant->record.device) : NULL;
    if (slot)
        standing_update(sched, slot, grant, (const struct result **)news->pdata, news->len, now_ms);
    retry_errors(sched, grant, slot, news);
    if (news->len > 0)
        learn_pace(grant, report);
    accept_news(sched, grant, report, news);
    struct run *run = grant->target->run;
    if (run->open == 0)
        run_end(sched, run, RUN_FINISHED);
    else
        grant_refresh(sched, grant);
    return 0;
}
