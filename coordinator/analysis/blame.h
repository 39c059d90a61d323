/* A history's failures, in groups that have one cause. Nothing here prints. */
#pragma once

#include "coordinator/analysis/blame_jobs.h"

enum blame_finding {
    FINDING_EXPLAINED,
    FINDING_CONFOUNDED,
    FINDING_UNEXPLAINED,  /* no simple cause fits */
    FINDING_NEVER_PASSED, /* or so seldom that it may have been luck */
    FINDINGS
};

extern const char *const finding_names[FINDINGS];

/* Cases of one operation that fail in the same way, and have the same causes. */
struct blamed {
    enum blame_finding finding;
    enum status status;
    int64_t cases, failures;
    int64_t new_failures; /* neither known, nor in the baseline of their run */
    bool is_intermittent;
    /* The rest is of the case that has run in the most environments. */
    int64_t result;
    bool ran_on_farm;
    const char *case_key, *reason;
    struct evidence evidence;
    struct causes causes;
    struct separation separation; /* if they are confounded */
};

struct blame {
    struct blamed **groups; /* those with new failures first, then most cases first */
    size_t n_groups;
    int64_t cases, cases_weighed;
};

/* Blames the failures of one run, or with 0 those of every submitted run. The evidence is every
 * result of their cases, a bisection's included, each environment counting once. Cases are
 * taken evenly from all that failed, until `most_results` have been read; then one of each kind
 * that this missed, as in blame_kinds.h. Without a run, there must be no limit. */
int blame_load(struct source *source, int64_t run, int64_t most_results, struct arena *arena,
               struct blame *blame, struct error *err);
