/* Generators of the matrices that are factored. docs/factorizations.md describes each. */
#pragma once

#include "kernels/portable/kernel.h"

enum matrix_kind { MATRIX_GENERAL, MATRIX_HERMITIAN, MATRIX_DEFINITE };

enum matrix_pattern {
    MATRIX_NORMAL,
    MATRIX_UNIFORM,
    MATRIX_INTEGERS,
    MATRIX_ZEROS,
    MATRIX_ONES,
    MATRIX_CONSTANT,
    MATRIX_IDENTITY,
    MATRIX_TRIDIAGONAL,
    MATRIX_GRADED,
    /* Products of two generated factors. */
    MATRIX_RANK1,
    MATRIX_LOW_RANK,
    MATRIX_CONDITIONED,
    MATRIX_CLUSTERED,
    /* Normal, with a flaw in every other matrix of a batch. */
    MATRIX_SINGULAR,
    MATRIX_INDEFINITE,
    MATRIX_TINY_PIVOT,
    MATRIX_NAN,
    MATRIX_INF,
    /* Normal, times a power of two. */
    MATRIX_LARGE,
    MATRIX_SMALL,
    MATRIX_HUGE,
    MATRIX_TINY,
    MATRIX_SUBNORMAL,
    MATRIX_PATTERNS
};

/* Any pattern that is not a product. */
struct fill_matrix_args {
    struct tensor matrix;
    enum structure held; /* the rest is left as it is */
    enum matrix_kind kind;
    enum matrix_pattern pattern;
    uint64_t key;
    struct number constant;
    double cond;
    double scale;
    double dominance; /* added to the diagonal, it makes a random matrix definite */
};

/* The same for MATRIX_NORMAL, in code of its own. */
struct fill_normal_matrix_args {
    struct fill_matrix_args fill;
};

/* The factor of a row or column of MATRIX_GRADED. It falls by powers of two, from 1 for the first
 * line to about cond^(-1/2) for the last. */
PORTABLE double grade(double cond, int64_t line, int64_t lines)
{
    return power_of_two(-(real_exponent(cond) * line / (2 * int_max(lines - 1, 1))));
}

extern const struct kernel kernel_fill_matrix, kernel_fill_normal_matrix;
