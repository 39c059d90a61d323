/* Generators of matrices that have chosen singular values: B diag(values) C^H.
 *
 * Each basis is the orthogonal Hartley matrix, (cos + sin)(2 pi i j / m) / m^(1/2), with its rows
 * shuffled and each given a random phase. */
#pragma once

#include "kernels/portable/matrices.h"

/* A column of values from 1 down to 1 / cond, for MATRIX_CONDITIONED or MATRIX_CLUSTERED. For
 * MATRIX_GRADED, the weights that bring its rows down to EVENED_RANGE. */
struct fill_spectrum_args {
    struct tensor values;
    enum matrix_pattern pattern;
    double cond;
    double unit; /* the spacing within a cluster */
    bool alternates_sign;
};

struct basis_row {
    int64_t frequency; /* which row of the Hartley matrix it is */
    struct number phase;
};

/* The rows of a basis, for each matrix of a batch. */
struct basis_rows {
    struct basis_row *data;
    int64_t count;
};

/* Runs over (rows.count, 1, batch). */
struct shuffle_basis_args {
    struct basis_rows rows;
    uint64_t key;
    bool is_complex;
};

/* The basis's first columns, each times its weight if `weights` has data. */
struct fill_basis_args {
    struct tensor basis, weights;
    struct basis_rows rows;
};

/* If both bases have n rows, no matrix product is needed. Between the rows of frequencies p and q,
 * the element is Re f(p - q) + Im f(p + q) times their phases, where f is the Fourier transform of
 * the values over n. */

/* A c128 column of e^(2 pi i row / n). */
struct fill_roots_args {
    struct tensor roots;
};

#define TRANSFORM_CHUNK 256

/* Each column of `parts` gets what a chunk of the values adds to f. */
struct transform_values_args {
    struct tensor parts, values, roots;
};

struct sum_transform_args {
    struct tensor transform, parts;
};

struct fill_from_transform_args {
    struct tensor matrix, transform;
    struct basis_rows left, right;
};

extern const struct kernel kernel_fill_spectrum, kernel_shuffle_basis, kernel_fill_basis;
extern const struct kernel kernel_fill_roots, kernel_transform_values, kernel_sum_transform;
extern const struct kernel kernel_fill_from_transform;
