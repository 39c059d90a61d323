/* The product of a sketch and a matrix, on a CPU. The first place of a strip does the work of all,
 * on a few columns at a time, whose sums fit the vector registers. */
#include "kernels/portable/sketch_product.h"

PORTABLE int group_cols(enum dtype dtype)
{
    return MOST_PLANES / sketch_planes(dtype);
}

/* Columns past the factor's last repeat it. */
PORTABLE void add_rows(struct column_sums *sums, const struct sketch *from,
                       const struct tensor *factor, struct place first, int64_t end_row,
                       enum dtype dtype)
{
    for (int64_t row = first.row; row < end_row; row++) {
        struct place source = {0, row, first.batch};
#pragma GCC unroll 4
        for (int i = 0; i < group_cols(dtype); i++) {
            int64_t col = int_min(first.col + i, factor->extent.cols - 1);
            sums_add(&sums[i], sketch_address(from, source, dtype), *sketch_size(from, source),
                     tensor_get(factor, place_of(row, col, first.batch)), dtype);
        }
    }
}

/* Only the few rows that cross the diagonal look at the structure. */
PORTABLE void add_group(struct column_sums *sums, const struct sketch_product_args *args,
                        struct place first, int64_t end_row, enum dtype dtype)
{
    struct tensor factor = args->factor;
    factor.dtype = dtype;
    struct place crossing = {int_max(first.row, first.col), first.col, first.batch};
    struct place below = {int_max(first.row, first.col + group_cols(dtype)), first.col,
                          first.batch};
    struct tensor side = side_of(factor, false);
    if (side.data)
        add_rows(sums, &args->from, &side, first, int_min(first.col, end_row), dtype);
    add_rows(sums, &args->from, &factor, crossing, int_min(below.row, end_row), dtype);
    side = side_of(factor, true);
    if (side.data)
        add_rows(sums, &args->from, &side, below, end_row, dtype);
}

PORTABLE void multiply_strip(const struct sketch_product_args *args, struct place at,
                             enum dtype dtype)
{
    struct strip strip = strip_of(args, at);
    for (int64_t col = at.row; col < at.row + strip.cols; col += group_cols(dtype)) {
        struct column_sums sums[MOST_PLANES];
#pragma GCC unroll 4
        for (int i = 0; i < group_cols(dtype); i++)
            sums_begin(&sums[i], args, place_of(col + i, at.col, at.batch), dtype);
        add_group(sums, args, place_of(strip.first.row, col, at.batch), strip.end_row, dtype);
#pragma GCC unroll 4
        for (int i = 0; i < group_cols(dtype); i++)
            sums_store(&sums[i], args, place_of(col + i, at.col, at.batch), dtype);
    }
}

PORTABLE void sketch_product_at(const struct sketch_product_args *args, struct place at,
                                struct tally *tally)
{
    (void)tally;
    if (at.row % STRIP_COLS == 0)
        WITH_CONSTANT_DTYPE(args->to.dtype, multiply_strip, args, at);
}
VECTORISED
PORTABLE_KERNEL(sketch_product, KERNEL_HEAVY)
