#include "kernels/portable/reflectors.h"

#include "kernels/portable/sketch_math.h"

/* Where a panel's matrix has its element for the panel's `index`th reflector and reflector j. */
PORTABLE struct place panel_place(const struct reflectors *reflectors, uint32_t index, int64_t j,
                                  int64_t batch)
{
    return place_of(index % PROBES, index / PROBES * reflectors->count + j, batch);
}

/* sums += the row's elements of the strip that starts at column `strip`, conjugated, times its
 * element in column at.col. Columns of the strip that lie past that one repeat it. */
PORTABLE void add_gram_row(double *sums, const struct tensor *vectors, int64_t strip,
                           struct place at, enum dtype dtype)
{
    double x[MOST_PLANES * PROBES];
#pragma GCC unroll 8
    for (int i = 0; i < PROBES; i++) {
        struct number z =
            tensor_get(vectors, place_of(at.row, int_min(strip + i, at.col), at.batch));
        planes_store(&x[i], wide_of(number_conj(z)), dtype);
    }
    add_column(sums, x, tensor_get(vectors, at), dtype);
}

PORTABLE void sum_gram_chunk(const struct panel_grams_args *args, struct place at, enum dtype dtype)
{
    const struct reflectors *reflectors = &args->reflectors;
    struct tensor vectors = reflectors->vectors;
    vectors.dtype = dtype;
    vectors.conjugated = false;
    struct tensor stored = tensor_with_structure(vectors, STRUCTURE_FULL);
    int64_t col = at.row % reflectors->count, panel = col - col % reflectors->panel_cols;
    int64_t strip = panel + at.row / reflectors->count * PROBES;
    int64_t row = int_max(at.col * args->chunk_rows, col);
    int64_t end_row = int_min((at.col + 1) * args->chunk_rows, vectors.extent.rows);
    double sums[MOST_PLANES * PROBES] = {0};
    if (strip > col)
        end_row = 0;
    if (row == col && row < end_row)
        add_gram_row(sums, &vectors, strip, place_of(row++, col, at.batch), dtype);
#pragma GCC unroll 4
    for (; row < end_row; row++)
        add_gram_row(sums, &stored, strip, place_of(row, col, at.batch), dtype);

    int64_t length = reflectors->count * (reflectors->panel_cols / PROBES);
    struct place target = {0, at.col * length + at.row, at.batch};
    copy_column(sketch_address(&args->grams, target, dtype), sums, dtype);
    *sketch_size(&args->grams, target) = 0;
}

PORTABLE void panel_grams_at(const struct panel_grams_args *args, struct place at,
                             struct tally *tally)
{
    (void)tally;
    WITH_CONSTANT_DTYPE(args->grams.dtype, sum_gram_chunk, args, at);
}
VECTORISED
PORTABLE_KERNEL(panel_grams, KERNEL_HEAVY)

/* sum += x * factor, where the factor has low words too. */
PORTABLE void add_wide_product(struct wide_number *sum, struct wide_number x,
                               struct wide_number factor, enum dtype dtype)
{
    add_product(sum, x, factor.high, dtype);
    if (!sketch_is_wide(dtype))
        return;
    struct wide_number low = wide_of(sum->low);
    add_product(&low, x, factor.low, dtype_is_complex(dtype) ? DTYPE_C64 : DTYPE_F32);
    sum->low = low.high;
}

/* The sum of row[i] m[i][j], for i from `first` to `end` of a panel's matrix m. The row's elements
 * are one column of a sketch apart. */
PORTABLE struct wide_number times_panel_column(const struct sketch *rows, struct place row,
                                               const struct sketch *matrices,
                                               const struct reflectors *reflectors, int64_t j,
                                               uint32_t first, uint32_t end, enum dtype dtype)
{
    struct wide_number sum = {{0, 0}, {0, 0}};
    for (; first < end; first += LOADS_IN_FLIGHT) {
        struct wide_number x[LOADS_IN_FLIGHT], m[LOADS_IN_FLIGHT];
#pragma GCC unroll 8
        for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++) {
            uint32_t index = first + i < end ? first + i : first;
            x[i] = sketch_load(rows, place_of(row.row, row.col + index, row.batch), dtype);
            m[i] = sketch_load(matrices, panel_place(reflectors, index, j, row.batch), dtype);
        }
#pragma GCC unroll 8
        for (uint32_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (first + i < end)
                add_wide_product(&sum, x[i], m[i], dtype);
    }
    return sum;
}

/* H^H H - I = (|tau|^2 |v|^2 - 2 Re tau) v v^H */
PORTABLE double reflector_defect(struct number tau, struct wide_number squared_length)
{
    double v_high = squared_length.high.re, v_low = squared_length.low.re;
    double tau_high = 0, tau_low = 0;
    wide_add_product(&tau_high, &tau_low, tau.re, tau.re);
    wide_add_product(&tau_high, &tau_low, tau.im, tau.im);
    double factor =
        __builtin_fma(tau_high, v_high, -2 * tau.re) + (tau_high * v_low + tau_low * v_high);
    return real_abs(factor) * v_high;
}

/* Row i of S = -T: s_ij = -tau_j (1 if i = j, or else the sum of s_il g_lj over i <= l < j). */
PORTABLE void make_triangle_row(const struct panel_triangles_args *args, struct place at,
                                enum dtype dtype)
{
    const struct reflectors *reflectors = &args->reflectors;
    uint32_t own = (uint32_t)(at.row % reflectors->panel_cols);
    int64_t first = at.row - own, end = int_min(first + reflectors->panel_cols, reflectors->count);
    for (int64_t j = at.row; j < end; j++) {
        struct wide_number sum = wide_of(number_of(1, 0)), element = {{0, 0}, {0, 0}};
        if (j > at.row)
            sum =
                times_panel_column(&args->triangles, panel_place(reflectors, own, first, at.batch),
                                   &args->grams, reflectors, j, own, (uint32_t)(j - first), dtype);
        struct number tau = tensor_load(&reflectors->tau, place_of(j, 0, at.batch));
        add_product(&element, sum, number_scale(tau, -1), dtype);
        sketch_store(&args->triangles, panel_place(reflectors, own, j, at.batch), element, dtype);
    }
    struct place diagonal = panel_place(reflectors, own, at.row, at.batch);
    measure_set(&args->defects, place_of(0, at.row, at.batch),
                reflector_defect(tensor_load(&reflectors->tau, at),
                                 sketch_load(&args->grams, diagonal, dtype)));
}

PORTABLE void panel_triangles_at(const struct panel_triangles_args *args, struct place at,
                                 struct tally *tally)
{
    (void)tally;
    WITH_CONSTANT_DTYPE(args->grams.dtype, make_triangle_row, args, at);
}
VECTORISED
PORTABLE_KERNEL(panel_triangles, KERNEL_HEAVY)

PORTABLE void sum_amount(const struct panel_amounts_args *args, struct place at, enum dtype dtype)
{
    struct wide_number sum =
        times_panel_column(&args->dots, place_of(at.row, 0, at.batch), &args->triangles,
                           &args->reflectors, args->first + at.col, 0, (uint32_t)at.col + 1, dtype);
    sketch_store(&args->amounts, at, sum, dtype);
    if (at.row == 0)
        *sketch_size(&args->amounts, at) = 0;
}

PORTABLE void panel_amounts_at(const struct panel_amounts_args *args, struct place at,
                               struct tally *tally)
{
    (void)tally;
    WITH_CONSTANT_DTYPE(args->dots.dtype, sum_amount, args, at);
}
VECTORISED
PORTABLE_KERNEL(panel_amounts, KERNEL_HEAVY)
