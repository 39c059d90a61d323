/* What is worked out once about a run that has ended, because it takes reading the whole run. */
#pragma once

#include "coordinator/report/tally.h"
#include "coordinator/report/verdict.h"
#include "coordinator/store/store.h"

struct judgement {
    int64_t run;
    struct verdict verdict;
    struct tallies tallies;
    int64_t *old_failures;
    size_t n_old_failures;
};

/* The submitted runs that have ended and have no verdict, oldest first, as int64_t. */
GArray *store_unjudged_runs(struct store *store);
/* Does nothing if the run has a verdict, or is gone or going. */
void store_add_judgement(struct store *store, const struct judgement *judgement);
