#include "coordinator/analysis/compare_change.h"

#include <math.h>

/* Many independent errors of one size have a mean of 0.8 times their RMSE, and reach 3 times it. */
#define LEAST_MEAN_OVER_RMSE 0.5
#define LEAST_MAX_OVER_RMSE 2.5

const char *const change_names[CHANGES] = {
    [CHANGE_NEW_FAILURE] = "new_failure",
    [CHANGE_LOST_SUPPORT] = "lost_support",
    [CHANGE_SLOWER] = "slower",
    [CHANGE_DRIFT] = "accuracy_drift",
    [CHANGE_ERROR] = "error",
    [CHANGE_FIXED] = "fixed",
    [CHANGE_NEW_SUPPORT] = "new_support",
    [CHANGE_NOW_REFUSED] = "now_refused",
    [CHANGE_MORE_ACCURATE] = "more_accurate",
    [CHANGE_FASTER] = "faster",
    [CHANGE_UNDECIDED] = "undecided",
    [CHANGE_STILL_FAILING] = "still_failing",
    [CHANGE_BITS] = "changed_bits",
    [CHANGE_SAME] = "same",
    [CHANGE_STILL_UNSUPPORTED] = "still_unsupported",
    [CHANGE_ONLY_AFTER] = "only_in_b",
    [CHANGE_ONLY_BEFORE] = "only_in_a",
};

static bool bits_differ(const struct outcome *before, const struct outcome *after)
{
    /* Another revision of the oracle may have made other inputs. */
    return before->env->environment.oracle == after->env->environment.oracle &&
           before->has_digest && after->has_digest && before->digest != after->digest;
}

enum change change_between(const struct outcome *before, const struct outcome *after)
{
    if (!after)
        return CHANGE_ONLY_BEFORE;
    if (after->status == STATUS_ERROR)
        return CHANGE_ERROR;
    if (!before)
        return CHANGE_ONLY_AFTER;
    bool failed = status_is_failure(before->status), passed = before->status == STATUS_PASS;
    if (status_is_failure(after->status))
        return failed ? CHANGE_STILL_FAILING : CHANGE_NEW_FAILURE;
    if (after->status == STATUS_UNSUPPORTED && passed)
        return CHANGE_LOST_SUPPORT;
    if (after->status == STATUS_UNSUPPORTED)
        return failed ? CHANGE_NOW_REFUSED : CHANGE_STILL_UNSUPPORTED;
    if (!passed)
        return failed ? CHANGE_FIXED : CHANGE_NEW_SUPPORT;
    return bits_differ(before, after) ? CHANGE_BITS : CHANGE_SAME;
}

/* An RMSE that comes from a few elements, or from many equal ones, is a matter of luck. */
static bool rmse_is_stable(const struct output *output)
{
    return output->rmse > 0 && output->mean_abs >= LEAST_MEAN_OVER_RMSE * output->rmse &&
           output->max_abs >= LEAST_MAX_OVER_RMSE * output->rmse;
}

double error_growth(const struct output *before, const struct output *after)
{
    double growth = 1;
    if (isnan(after->expected_rmse)) {
        if (after->score > USUAL_SCORE && before->score > 0)
            growth = after->score / before->score;
    } else if (after->rmse > after->expected_rmse && rmse_is_stable(before) &&
               rmse_is_stable(after)) {
        growth = after->rmse / before->rmse;
    }
    return growth > DRIFT_FACTOR ? growth : 1;
}
