/* From tallies to a verdict: metrics, a score, a reason, and the detail that `explain` shows. */
#pragma once

#include "kernels/model/detail.h"
#include "schema/wire/result.h"

struct verdict {
    struct arena *arena;
    double limit_override;   /* the user's `limit`, or 0 */
    bool limit_is_in_bounds; /* the comparisons were made with it, so it replaces nothing here */
    enum status status;      /* a pass, until something says otherwise */
    const char *reason;      /* the first thing that went wrong */
    struct output *outputs;
    size_t n_outputs;
    bool unmeasurable;    /* it failed for a cause that has no score */
    const char *method;   /* "full", unless something says otherwise */
    const char **details; /* JSON objects, one for each output that failed */
    size_t n_details;
    /* The largest error that the limits allow an element, over a typical one of its output. */
    double widest_share;
    const char *widest_output;
    bool lacked_stall; /* a user's call was due to run on a stalled card, which could not be had */
};

struct verdict verdict_new(struct arena *arena, double limit_override);

/* A failure that has no score, such as a wrong `info`. */
void verdict_fail(struct verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds an output that compare_element tallied. */
void verdict_add_comparison(struct verdict *verdict, const char *name, struct tensor got,
                            const struct tally *tally, const struct faults *faults);

/* The same, but it leaves `method` alone, and the detail names `own_rule` unless that is RULES. */
void verdict_add_tallied(struct verdict *verdict, const char *name, struct tensor got,
                         const struct tally *tally, const struct faults *faults,
                         enum rule own_rule);

/* Rounds up to 1, 2 or 5 times a power of ten, so that like results share one `method`. */
double method_figure(double share);

struct result verdict_result(const struct verdict *verdict, int64_t job);

/* Whether an output's large `max_rel` can only come from a wanted value near zero. */
bool output_max_rel_is_near_zero(const struct output *output);
