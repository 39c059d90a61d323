/* Ended runs are judged on a worker, newest first, and the loop stores what it found. Nothing waits
 * for this: a reader that finds no verdict works it out for itself. */
#include <inttypes.h>

#include "coordinator/server/coordinator.h"
#include "coordinator/store/verdicts.h"
#include "schema/base/clock.h"
#include "schema/base/log.h"

#define MOST_RUNS_AT_ONCE 256
#define SITTING_MS 50 /* after which no further run is begun; small runs thus share a commit */

struct sitting {
    struct work work;
    struct source *source;
    struct arena *arena;
    int64_t runs[MOST_RUNS_AT_ONCE];
    size_t n_runs, n_tried;
    struct judgement *judgements;
    size_t n_judgements;
};

static void sitting_free(struct sitting *sitting)
{
    source_close(sitting->source);
    arena_free(sitting->arena);
    g_free(sitting);
}

static int judge(struct sitting *sitting, int64_t run, struct error *err)
{
    SCOPED(arena_free) struct arena *scratch = arena_new();
    struct summary summary;
    if (summary_load(sitting->source, run, scratch, &summary, err) < 0)
        return -1;
    struct judgement judgement = {.run = run, .verdict = verdict_of_summary(&summary)};
    g_autoptr(GHashTable) old = old_failures(summary.baseline);
    if (tallies_count(sitting->source, run, &(struct tally_rules){.old = old}, sitting->arena,
                      &judgement.tallies, err) < 0)
        return -1;
    for (size_t i = 0; summary.baseline && i < summary.baseline->n_matches; i++) {
        const struct match *match = &summary.baseline->matches[i];
        if (match_is_old_failure(match))
            ARENA_APPEND(sitting->arena, &judgement, old_failures, match->after->id);
    }
    if (summary.state >= RUN_FINISHED)
        ARENA_APPEND(sitting->arena, sitting, judgements, judgement);
    return 0;
}

static void sit(struct work *work)
{
    struct sitting *sitting = (struct sitting *)work;
    int64_t ends_ms = clock_steady_ms() + SITTING_MS;
    do {
        struct error err;
        int64_t run = sitting->runs[sitting->n_tried++];
        if (judge(sitting, run, &err) < 0 && err.kind == ERR_HOST)
            log_line("cannot store the verdict of run %" PRId64 ": %s", run, err.text);
    } while (sitting->n_tried < sitting->n_runs && clock_steady_ms() < ends_ms);
}

static void finish_sitting(struct coordinator *coordinator, struct work *work)
{
    struct sitting *sitting = (struct sitting *)work;
    for (size_t i = 0; i < sitting->n_judgements && !coordinator->problem; i++)
        store_add_judgement(coordinator->store, &sitting->judgements[i]);
    for (size_t i = sitting->n_runs; i > sitting->n_tried; i--)
        g_array_append_val(coordinator->unjudged, sitting->runs[i - 1]);
    g_clear_pointer(&coordinator->sitting, sitting_free);
}

void verdicts_find_missing(struct coordinator *coordinator)
{
    g_clear_pointer(&coordinator->unjudged, g_array_unref);
    coordinator->unjudged = store_unjudged_runs(coordinator->store);
}

void verdicts_start(struct coordinator *coordinator)
{
    GArray *unjudged = coordinator->unjudged;
    if (coordinator->sitting || coordinator->problem || unjudged->len == 0)
        return;
    struct error err;
    struct source *source = source_open_file(coordinator->history_path, &err);
    if (!source) {
        log_line("cannot store verdicts: %s", err.text);
        g_array_set_size(unjudged, 0);
        return;
    }
    struct sitting *sitting = g_new(struct sitting, 1);
    *sitting = (struct sitting){.work = {sit, finish_sitting}, source, arena_new()};
    while (sitting->n_runs < MOST_RUNS_AT_ONCE && unjudged->len > 0) {
        sitting->runs[sitting->n_runs++] = g_array_index(unjudged, int64_t, unjudged->len - 1);
        g_array_set_size(unjudged, unjudged->len - 1);
    }
    coordinator->sitting = sitting;
    workers_start(coordinator->workers, &sitting->work);
}

void verdicts_interrupt(struct coordinator *coordinator)
{
    if (coordinator->sitting)
        source_interrupt(coordinator->sitting->source);
}

void verdicts_close(struct coordinator *coordinator)
{
    g_clear_pointer(&coordinator->sitting, sitting_free);
    g_clear_pointer(&coordinator->unjudged, g_array_unref);
}
