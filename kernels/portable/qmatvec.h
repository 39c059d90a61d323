/* The reference for qmatvec, in doubles. docs/fused-kernels.md derives the limits. */
#pragma once

#include "kernels/model/summation.h"

#define PACKED_WORD_BITS 32

/* Of the elements of x that meet one group of weights. */
struct x_group {
    double total;        /* of their sizes */
    double sway_squared; /* the square of their sum, or the sum of their squares if that is more */
};

/* Runs over (groups, 1, vectors). */
struct qmatvec_groups_args {
    const double *x;
    int64_t terms, group;
    struct x_group *groups;
};

/* Runs over y. */
struct qmatvec_check_args {
    struct tensor a, scales, zeros; /* dense */
    const double *x;
    const struct x_group *groups;
    int64_t terms, group;
    int bits;
    const struct tally *x_range, *scale_range;
    struct arithmetic arithmetic; /* of the additions */
    /* The relative noise of a term before it is added, and how many times the resulting noise the
     * errors' root mean square may be. */
    double weight_noise, weight_sigmas;
    double largest; /* that every partial sum can hold */
    struct comparison comparison;
};

extern const struct kernel kernel_qmatvec_groups, kernel_qmatvec_check;
