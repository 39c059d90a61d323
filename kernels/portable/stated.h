/* Judging an output against a reference and a tolerance that a user has stated. */
#pragma once

#include "kernels/portable/compare.h"

/* Beyond this, an output of zeros would come close to passing. */
#define MAX_TOLERANCE 0.25

/* An element may err by tolerance * max(its size, typical) before it is rounded to its dtype. */
struct check_stated_args {
    struct comparison comparison;
    struct tensor wanted;
    double tolerance, typical;
};

extern const struct kernel kernel_check_stated;
