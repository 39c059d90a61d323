/* Where Cholesky's factorization of a matrix may rightly be refused. */
#pragma once

#include "kernels/portable/kernel.h"

/* For each matrix whose `info` claims a leading minor that is not definite: the first order, up to
 * that one, at which a Cholesky factorization of ours breaks down, or else the order after it. One
 * team lowers the diagonal by the slack and gives `earliest`, and another raises it and gives
 * `latest`. Both are 0 for any other `info`. Runs over (BLOCK_THREADS, 2, pairs of teams). */
struct breakdown_args {
    struct tensor matrix, info;
    struct tensor earliest, latest;
    struct tensor slack; /* a measure that, times `relative_slack`, is a share of the diagonal */
    double relative_slack, absolute_slack;
    double *factors;  /* room for a matrix for each team, in doubles */
    int64_t per_team; /* matrices */
};

extern const struct kernel kernel_breakdown;
