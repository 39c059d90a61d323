/* A run in a few numbers, for lists of runs. Finding them takes a comparison with the baseline, so
 * the coordinator stores them once the run has ended. */
#pragma once

#include "coordinator/report/summary.h"

struct verdict {
    enum exit_status status;
    int64_t new_failures, known_failures, old_failures;
    int64_t regressions; /* new failures, lost support, drift and slower times */
};

/* What verdict_of_row needs of `runs`. */
#define VERDICT_COLUMNS_SQL \
    "id, state, verdict, new_failures, known_failures, old_failures, regressions," \
    "  (SELECT sum(failed + crashed + timed_out) FROM targets WHERE run = runs.id) AS failures"

struct verdict verdict_of_summary(const struct summary *summary);
/* The stored verdict, or else the run's as it stands now. */
int verdict_of_row(struct source *source, struct query *row, struct verdict *verdict,
                   struct error *err);
/* Only the counts of failures, which cost nothing while the run has none. Its old failures are
 * added to `old`, unless that is NULL. */
int verdict_of_progress(struct source *source, const struct run_progress *run,
                        struct verdict *verdict, GHashTable *old, struct error *err);
/* "passed", "failed" or "incomplete", as in the `runs` view. */
const char *verdict_word(enum exit_status status);
/* The reverse; any other word is incomplete. */
enum exit_status verdict_status(const char *word);
