#include "kernels/portable/product.h"

/* Element (line, term) of a factor's real form. */
PORTABLE double factor_element(const struct pack_args *args, int64_t line, int64_t term,
                               int64_t batch)
{
    bool halves_lines = args->is_complex && args->is_left;
    struct number z =
        tensor_get(&args->factor, place_of(line >> halves_lines, term >> args->is_complex, batch));
    bool odd_term = args->is_complex && (term & 1), odd_line = halves_lines && (line & 1);
    if (odd_term == odd_line)
        return z.re;
    return args->is_left && odd_term ? -z.im : z.im;
}

/* The terms of one line that a place packs. */
struct run {
    int64_t line, first_term, batch;
    int length;
    int64_t index; /* of its first term in the panels */
};

PORTABLE struct run run_at(const struct pack_args *args, struct place at)
{
    const struct panels *panels = &args->panels;
    struct run run = {at.row, at.col * PACKED_RUN, at.batch, 0, 0};
    if (!args->runs_across_lines) {
        int64_t which =
            panels->width == PANEL_LINES ? at.row / PANEL_LINES : at.row / panels->width;
        run.line = at.col * PANEL_LINES + (at.row - which * panels->width);
        run.first_term = which * PACKED_RUN;
    }
    run.length = (int)int_min(PACKED_RUN, panels->terms - run.first_term);
    run.index = panels_line_start(panels, run.line, at.batch) + run.first_term * panels->width;
    return run;
}

PORTABLE void pack_at(const struct pack_args *args, struct place at, struct tally *tally)
{
    const struct panels *panels = &args->panels;
    struct run run = run_at(args, at);
    for (int i = 0; i < run.length; i++, run.index += panels->width) {
        double x = run.line < panels->lines
                       ? factor_element(args, run.line, run.first_term + i, run.batch)
                       : 0;
        if (panels->is_float)
            ((float *)panels->data)[run.index] = (float)x;
        else
            ((double *)panels->data)[run.index] = x;
        tally_range(tally, x);
    }
}
PORTABLE_KERNEL(pack, KERNEL_LIGHT / PACKED_RUN)

/* What the lowest set bit of a size is worth; infinity for 0. */
PORTABLE float lowest_bit_value(float size)
{
    const uint32_t fraction = (1U << F32_FRACTION_BITS) - 1;
    uint32_t bits = float_bits(size);
    if (bits & fraction)
        return size - float_from_bits(bits & (bits - 1));
    return bits ? size : __builtin_inff();
}

/* As tally_range for each value, but with little work in doubles. */
PORTABLE void tally_range_of_run(struct tally *tally, const float values[PACKED_RUN])
{
    float largest = 0, finest = __builtin_inff();
#pragma GCC unroll 8
    for (int i = 0; i < PACKED_RUN; i++) {
        float size = __builtin_fabsf(values[i]) < __builtin_inff() ? __builtin_fabsf(values[i]) : 0;
        float lowest = lowest_bit_value(size);
        largest = size > largest ? size : largest;
        finest = lowest < finest ? lowest : finest;
    }
    if (largest == 0)
        return;
    tally_raise(&tally->max_value, largest);
    tally->fineness =
        (uint64_t)int_max((int64_t)tally->fineness, GRAIN_OF_ZERO - real_exponent(finest));
}

/* Terms beyond the last repeat the first, so that no branch stands between the loads. A run starts
 * at an even term. */
PORTABLE void load_run(const struct pack_args *args, struct run run, uint64_t bits[PACKED_RUN])
{
    const struct tensor *parts = &args->factor;
    bool halves_lines = args->is_complex && args->is_left,
         odd_line = halves_lines && (run.line & 1);
    const void *first = tensor_address(
        parts, place_of(run.line >> halves_lines, run.first_term >> args->is_complex, run.batch));
    int64_t pair_step = args->is_complex ? parts->col_step : 2 * parts->col_step;
    int64_t offsets[2] = {odd_line, args->is_complex ? !odd_line : parts->col_step};
#pragma GCC unroll 8
    for (int i = 0; i < PACKED_RUN; i++)
        bits[i] = bits_load(parts->dtype, first,
                            i < run.length ? i / 2 * pair_step + offsets[i % 2] : offsets[0]);

    uint64_t sign = (uint64_t)args->is_complex << (dtype_size(parts->dtype) * 8 - 1);
    bool negates_imaginary = parts->conjugated != (args->is_left && !odd_line);
#pragma GCC unroll 8
    for (int i = 0; i < PACKED_RUN; i++)
        bits[i] ^= negates_imaginary && i % 2 != odd_line ? sign : 0;
}

PORTABLE void pack_full_at(const struct pack_full_args *args, struct place at, struct tally *tally)
{
    const struct panels *panels = &args->pack.panels;
    enum dtype dtype = args->pack.factor.dtype;
    struct run run = run_at(&args->pack, at);
    uint64_t bits[PACKED_RUN] = {0};
    if (run.line < panels->lines)
        load_run(&args->pack, run, bits);
    float floats[PACKED_RUN] = {0};
#pragma GCC unroll 8
    for (int i = 0; i < PACKED_RUN; i++, run.index += panels->width) {
        if (i >= run.length)
            continue;
        double x = dtype_decode(dtype, bits[i]);
        if (dtype_fits_float(dtype)) {
            ((float *)panels->data)[run.index] = floats[i] = (float)x;
        } else {
            ((double *)panels->data)[run.index] = x;
            tally_range(tally, x);
        }
    }
    tally_range_of_run(tally, floats);
}
PORTABLE_TYPED_KERNEL(pack_full, 2 * KERNEL_LIGHT / PACKED_RUN, pack.factor)
