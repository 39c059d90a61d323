#include "coordinator/cli/shrinking.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/analysis/shrink.h"
#include "coordinator/cli/follow.h"
#include "coordinator/cli/submission.h"
#include "coordinator/report/groups.h"
#include "coordinator/report/reason.h"
#include "schema/base/clock.h"
#include "schema/base/log.h"

#define DEFAULT_DEADLINE_MS (10 * 60 * 1000)
/* A program's own limits are looser than ours, so a case is not shrunk until it only just fails. */
#define CLEAR_SCORE 16

struct trials {
    struct client *client;
    struct matrix place;
    int64_t ends_ms;
    struct specimen original;
    bool is_cut_short;
};

static bool fails_alike(const struct trials *trials, struct query *row)
{
    const struct specimen *original = &trials->original;
    g_autoptr(GString) wanted = g_string_new(NULL);
    g_autoptr(GString) got = g_string_new(NULL);
    reason_blank_numbers(original->reason, wanted);
    reason_blank_numbers(query_text(row, "reason"), got);
    return status_from_name(query_text(row, "status")) == original->status &&
           g_string_equal(got, wanted) && (original->flaky || !query_int(row, "flaky"));
}

static int64_t run_cases(struct trials *trials, struct proposal proposal, struct error *err)
{
    trials->place.deadline_ms = MAX(trials->ends_ms - clock_steady_ms(), 1);
    SCOPED(submission_free)
    struct submission *submission =
        submission_of_shrink(&trials->place, proposal.keys, proposal.n_keys, err);
    int64_t run = submission ? submission_queue(submission, trials->client, err) : -1;
    return run < 0 || follow_run(trials->client, run, true, err) < 0 ? -1 : run;
}

/* Runs the cases, and finds the first that fails as the original does, with at least this score.
 * Returns its index and puts it in `*found`, or returns `n_keys`, or -1. */
static int64_t try_cases(struct trials *trials, struct proposal proposal, double least_score,
                         struct specimen *found, struct error *err)
{
    int64_t run = run_cases(trials, proposal, err);
    if (run < 0)
        return -1;
    struct source *source = trials->client->source;
    SCOPED(query_close)
    struct query *rows = QUERY(
        source, "SELECT id, case_key, status, reason, flaky, score FROM results WHERE run = ?1",
        INT_CELL(run));
    size_t first = proposal.n_keys, answered = 0;
    int64_t result = 0;
    while (query_next(rows)) {
        answered += status_from_name(query_text(rows, "status")) != STATUS_ERROR;
        if (!fails_alike(trials, rows) || query_real(rows, "score") < least_score)
            continue;
        for (size_t i = 0; i < first; i++)
            if (strcmp(proposal.keys[i], query_text(rows, "case_key")) == 0) {
                first = i;
                result = query_int(rows, "id");
            }
    }
    trials->is_cut_short = interrupted() || answered == 0 || clock_steady_ms() >= trials->ends_ms;
    if (query_check(rows, err) < 0 ||
        (result && specimen_load(source, result, trials->client->arena, found, err) < 0))
        return -1;
    return (int64_t)first;
}

static int search(struct trials *trials, struct specimen *best, struct error *err)
{
    int64_t index =
        try_cases(trials, (struct proposal){&trials->original.case_key, 1}, 0, best, err);
    if (index != 0)
        return index < 0 ? -1 : trials->is_cut_short ? SHRINK_CUT_SHORT : SHRINK_NO_FAILURE;

    double least_score = MIN(best->score, CLEAR_SCORE);
    SCOPED(shrinker_free) struct shrinker *shrinker = shrinker_new(&best->test);
    while (!trials->is_cut_short) {
        struct proposal proposal = shrinker_propose(shrinker);
        if (proposal.n_keys == 0)
            return SHRUNK;
        index = try_cases(trials, proposal, least_score, best, err);
        if (index < 0)
            return -1;
        if ((size_t)index < proposal.n_keys) {
            shrinker_accept(shrinker, (size_t)index);
            log_note("still fails: %s", best->case_key);
        }
    }
    return SHRINK_CUT_SHORT;
}

int shrink_failure(const struct invocation *call, struct client *client, struct specimen *specimen,
                   struct error *err)
{
    bool ran_on_farm = false;
    SCOPED(submission_free)
    struct submission *job = submission_of_result(call, client, specimen->id, &ran_on_farm, err);
    if (!job ||
        (ran_on_farm ? client_require_farm(client, err) : client_start_agent(client, err)) < 0)
        return -1;

    struct trials trials = {client, job->matrix, .original = *specimen};
    const char *device = env_device_selector(specimen->env, job->arena);
    trials.place.name = arena_printf(job->arena, "shrink of r%" PRId64, specimen->id);
    trials.place.devices = &device;
    trials.place.n_devices = 1;
    trials.place.blocks = NULL;
    trials.place.n_blocks = 0;
    trials.ends_ms = clock_steady_ms() +
                     (job->matrix.deadline_ms > 0 ? job->matrix.deadline_ms : DEFAULT_DEADLINE_MS);
    interrupts_catch();
    return search(&trials, specimen, err);
}
