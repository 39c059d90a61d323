/* What it means when two results of one job differ. docs/compare.md gives the reasons. */
#pragma once

#include "coordinator/analysis/environments.h"

/* In the order in which reports give them. */
enum change {
    CHANGE_NEW_FAILURE,
    CHANGE_LOST_SUPPORT,
    CHANGE_SLOWER,
    CHANGE_DRIFT,
    CHANGE_ERROR, /* the later result is an `error`, so nothing is known */
    CHANGE_FIXED,
    CHANGE_NEW_SUPPORT,
    CHANGE_NOW_REFUSED, /* a failure has become `unsupported` */
    CHANGE_MORE_ACCURATE,
    CHANGE_FASTER,
    CHANGE_UNDECIDED, /* too noisy to say whether the time has changed */
    CHANGE_STILL_FAILING,
    CHANGE_BITS,
    CHANGE_SAME,
    CHANGE_STILL_UNSUPPORTED,
    CHANGE_ONLY_AFTER,
    CHANGE_ONLY_BEFORE,
    CHANGES
};

extern const char *const change_names[CHANGES];

/* A result, with as much as a comparison needs. */
struct outcome {
    int64_t id, run, case_id;
    const struct env_record *env;
    const char *reason;
    int64_t digest;
    double score;
    double time_us; /* NaN if it was not timed */
    enum status status;
    bool has_digest, known, disturbed;
    /* Only for a run that is set against its baseline; see struct group. */
    bool flaky;
    int known_entry;
    int64_t target;
};

/* Either may be NULL. It looks at no metric, so drift is still CHANGE_BITS. */
enum change change_between(const struct outcome *before, const struct outcome *after);

/* A legal split of a sum in the output's precision triples the RMSE. */
#define DRIFT_FACTOR 4.0
/* An output that has a limit but no expected error normally stays under this share of it. */
#define USUAL_SCORE 0.1
/* Holds for every row of `outputs` that error_growth could find to have grown. */
#define ERROR_IS_LARGE_SQL \
    "iif(expected_rmse IS NULL, score > " G_STRINGIFY(USUAL_SCORE) ", rmse > expected_rmse)"

/* How many times one output's error has grown, or 1 if rounding noise could explain that. */
double error_growth(const struct output *before, const struct output *after);
