/* What the CPU's and the GPU's products of a sketch and a matrix share. */
#pragma once

#include "kernels/portable/sketch_math.h"

/* The rows of a chunk that are not all zeros in a strip of columns. */
struct strip {
    struct place first;
    int64_t end_row;
    int cols;
};

/* For the strip's first place. */
PORTABLE struct strip strip_of(const struct sketch_product_args *args, struct place at)
{
    struct extent extent = args->factor.extent;
    enum structure structure = args->factor.structure;
    struct strip strip = {{at.col * args->chunk_rows, at.row, at.batch},
                          int_min((at.col + 1) * args->chunk_rows, extent.rows),
                          (int)int_min(extent.cols - at.row, STRIP_COLS)};
    if (structure == STRUCTURE_LOWER || structure == STRUCTURE_UNIT_LOWER)
        strip.first.row = int_max(strip.first.row, at.row);
    if (structure == STRUCTURE_UPPER || structure == STRUCTURE_UNIT_UPPER)
        strip.end_row = int_min(strip.end_row, at.row + strip.cols);
    return strip;
}

/* A full view that has the factor's elements on one side of the diagonal. It has no data if they
 * are zeros. */
PORTABLE struct tensor side_of(struct tensor factor, bool is_below)
{
    enum structure structure = factor.structure;
    bool is_held = structure_holds(structure, place_of(is_below, !is_below, 0));
    if (!is_held &&
        (structure == STRUCTURE_HERMITIAN_LOWER || structure == STRUCTURE_HERMITIAN_UPPER))
        factor = tensor_adjoint(factor);
    else if (!is_held)
        factor.data = NULL;
    return tensor_with_structure(factor, STRUCTURE_FULL);
}

/* What one place adds up. Its row is the column, which may be past the factor's last. */
struct column_sums {
    double planes[MOST_PLANES * PROBES];
    struct squares size;
};

PORTABLE struct place sums_target(const struct sketch_product_args *args, struct place at)
{
    return place_of(0, at.col * args->factor.extent.cols + at.row, at.batch);
}

PORTABLE void sums_begin(struct column_sums *sums, const struct sketch_product_args *args,
                         struct place at, enum dtype dtype)
{
    const struct column_sums zero = {{0}, {0, 0, 0}};
    sums->size = zero.size;
    copy_column(sums->planes, zero.planes, dtype);
    if (args->adds && at.row < args->factor.extent.cols)
        copy_column(sums->planes, sketch_address(&args->to, sums_target(args, at), dtype), dtype);
}

/* Adds a column of the sketch, which has this size, times an element of the factor. */
PORTABLE void sums_add(struct column_sums *sums, const double *x, double size, struct number z,
                       enum dtype dtype)
{
    add_column(sums->planes, x, z, dtype);
    add_size(&sums->size, size * z.re, dtype);
    if (dtype_is_complex(dtype))
        add_size(&sums->size, size * z.im, dtype);
}

PORTABLE void sums_store(const struct column_sums *sums, const struct sketch_product_args *args,
                         struct place at, enum dtype dtype)
{
    if (at.row >= args->factor.extent.cols)
        return;
    struct place target = sums_target(args, at);
    copy_column(sketch_address(&args->to, target, dtype), sums->planes, dtype);
    if (!args->adds)
        *sketch_size(&args->to, target) = norm_of_squares(sums->size);
}
