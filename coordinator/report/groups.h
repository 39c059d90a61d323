/* Results that did not pass, gathered into groups of like ones. */
#pragma once

#include "coordinator/analysis/compare.h"

#define VALUES_LISTED 6

/* The values that one parameter takes in a group. */
struct param_spread {
    const char *name;
    const char *values[VALUES_LISTED]; /* the first that were seen */
    size_t n_values;
    bool has_more;
    bool is_numeric;
    double min, max;
};

/* They share a target, an operation, a status and, numbers aside, a reason. */
struct group {
    int64_t target;
    const char *op;
    enum status status;
    int64_t known_entry; /* of the run's known failures, from 1; 0 if it is not one */
    bool is_old;         /* it is not a known failure, but failed in the baseline too */
    int64_t count, flaky;
    int64_t result; /* the first; the next two are its */
    const char *case_key, *reason;
    struct param_spread *params; /* those that the run's matrix names for the operation */
    size_t n_params;
};

struct groups {
    struct group **items; /* new failures, errors, old and known ones, unsupported; largest first */
    size_t n_items;
};

/* What groups need of `result` that a comparison does not. A baseline reads it for them. */
#define GROUPING_COLUMNS_SQL ", target, known * known_entry AS known_entry, flaky"
void read_grouping_columns(struct query *row, struct outcome *outcome);

/* Takes the run's results from its `baseline`, or if that is NULL reads those that did not pass. */
int groups_load(struct source *source, int64_t run, const struct matrix *matrix,
                const struct contrast *baseline, struct arena *arena, struct groups *groups,
                struct error *err);

enum urgency {
    URGENCY_UNSUPPORTED,
    URGENCY_KNOWN_FAILURE,
    URGENCY_ERROR,
    URGENCY_NEW_FAILURE,
    URGENCIES
};

extern const char *const urgency_titles[URGENCIES];
enum urgency group_urgency(const struct group *group);

/* The ids of the failures that the baseline has too, as a set of GSIZE_TO_POINTER. It may be NULL.
 */
GHashTable *old_failures(const struct contrast *baseline);
void old_failures_add(GHashTable *ids, const struct contrast *baseline);

/* Appends what all of a group's cases share ("dtype=f16 m=64") and how they differ ("k=8,16"). */
void group_describe(const struct group *group, GString *shared, GString *differing);

/* A status that this release does not know counts as an error. */
enum status status_from_name(const char *name);
