#include "kernels/portable/matrices.h"

#include "kernels/portable/random.h"

/* A tiny pivot is this many binary places below the least normal number. Its reciprocal overflows
 * from 2 places on. */
#define TINY_PIVOT_DEPTH 8

PORTABLE double random_part(const struct fill_matrix_args *args, struct place at, int part)
{
    int64_t counter = 2 * extent_index(args->matrix.extent, at) + part;
    if (args->pattern == MATRIX_UNIFORM)
        return random_uniform(args->key, counter) - (part == 1 ? 0.5 : 0);
    double x = random_normal(args->key, counter);
    return args->pattern == MATRIX_INTEGERS ? (double)(int)real_round_to(x, 1) : x;
}

PORTABLE struct number random_element(const struct fill_matrix_args *args, struct place at)
{
    struct number z = {random_part(args, at, 0), 0};
    if (dtype_is_complex(args->matrix.dtype))
        z.im = random_part(args, at, 1);
    if (at.row == at.col && args->dominance > 0)
        z.re = real_abs(z.re) + args->dominance;
    return number_scale(z, args->scale);
}

/* Wilkinson's matrix, whose eigenvalues come in very close pairs. Adding 2 makes it definite. */
PORTABLE double tridiagonal_element(const struct fill_matrix_args *args, struct place at)
{
    if (at.row != at.col)
        return at.row == at.col + 1 || at.col == at.row + 1;
    double middle = (double)(args->matrix.extent.cols - 1) / 2;
    return real_abs((double)at.row - middle) + (args->kind == MATRIX_DEFINITE ? 2 : 0);
}

/* One of `count` choices for a matrix's flaw; `which` tells its choices apart. */
PORTABLE int64_t flaw_choice(const struct fill_matrix_args *args, struct place at, int which,
                             int64_t count)
{
    return (int64_t)(random_bits(~args->key, 2 * at.batch + which) % (uint64_t)count);
}

PORTABLE bool holds_special(const struct fill_matrix_args *args, struct place at)
{
    int64_t row = flaw_choice(args, at, 0, args->matrix.extent.rows);
    int64_t col = flaw_choice(args, at, 1, args->matrix.extent.cols);
    return (at.row == row && at.col == col) ||
           (args->kind != MATRIX_GENERAL && at.row == col && at.col == row);
}

PORTABLE struct number flawed_element(const struct fill_matrix_args *args, struct place at)
{
    const struct number zero = {0, 0};
    struct number z = random_element(args, at);
    if (at.batch % 2 == 1)
        return z;
    if (args->pattern == MATRIX_NAN || args->pattern == MATRIX_INF) {
        if (holds_special(args, at))
            z.re = args->pattern == MATRIX_NAN ? REAL_NAN : REAL_INFINITY;
        return z;
    }
    struct extent extent = args->matrix.extent;
    int64_t spot = flaw_choice(args, at, 0, int_min(extent.rows, extent.cols));
    bool is_pivot = at.row == spot && at.col == spot;
    bool on_cross = at.col == spot || (args->kind != MATRIX_GENERAL && at.row == spot);
    if (args->pattern == MATRIX_INDEFINITE)
        return is_pivot ? number_scale(z, -1) : z;
    if (args->pattern == MATRIX_SINGULAR)
        return on_cross ? zero : z;
    if (is_pivot)
        return number_of(power_of_two(formats[args->matrix.dtype].min_exponent - TINY_PIVOT_DEPTH),
                         0);
    /* With zeros to its left and below, elimination reaches the tiny pivot and leaves it as is. */
    bool isolates = args->kind == MATRIX_GENERAL ? at.row >= spot && at.col <= spot : on_cross;
    return isolates ? zero : z;
}

PORTABLE struct number matrix_element(const struct fill_matrix_args *args, struct place at)
{
    struct extent extent = args->matrix.extent;
    switch (args->pattern) {
    case MATRIX_ZEROS:
    case MATRIX_ONES:
        return number_of(args->pattern == MATRIX_ONES, 0);
    case MATRIX_CONSTANT:
        return args->constant;
    case MATRIX_IDENTITY:
        return number_of(at.row == at.col, 0);
    case MATRIX_TRIDIAGONAL:
        return number_of(tridiagonal_element(args, at), 0);
    case MATRIX_GRADED:
        return number_scale(random_element(args, at), grade(args->cond, at.row, extent.rows) *
                                                          grade(args->cond, at.col, extent.cols));
    case MATRIX_SINGULAR:
    case MATRIX_INDEFINITE:
    case MATRIX_TINY_PIVOT:
    case MATRIX_NAN:
    case MATRIX_INF:
        return flawed_element(args, at);
    default:
        return random_element(args, at);
    }
}

PORTABLE void fill_matrix_at(const struct fill_matrix_args *args, struct place at,
                             struct tally *tally)
{
    (void)tally;
    if (!structure_holds(args->held, at))
        return;
    bool mirrored = args->held == STRUCTURE_HERMITIAN_UPPER && at.row < at.col;
    struct number z = matrix_element(args, mirrored ? place_of(at.col, at.row, at.batch) : at);
    tensor_store(&args->matrix, at, mirrored ? number_conj(z) : z);
}
PORTABLE_KERNEL(fill_matrix, KERNEL_LIGHT)

PORTABLE void fill_normal_matrix_at(const struct fill_normal_matrix_args *args, struct place at,
                                    struct tally *tally)
{
    struct fill_matrix_args known = args->fill;
    known.pattern = MATRIX_NORMAL;
    fill_matrix_at(&known, at, tally);
}
PORTABLE_TYPED_KERNEL(fill_normal_matrix, KERNEL_LIGHT, fill.matrix)
