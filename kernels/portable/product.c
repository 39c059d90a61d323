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
PORTABLE_TYPED_KERNEL(pack, KERNEL_LIGHT / PACKED_RUN, factor)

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

PORTABLE void pack_floats_at(const struct pack_floats_args *args, struct place at,
                             struct tally *tally)
{
    const struct panels *panels = &args->pack.panels;
    const struct tensor *factor = &args->pack.factor;
    struct run run = run_at(&args->pack, at);
    /* Terms beyond the last repeat the first, so that no branch stands between the loads. */
    float values[PACKED_RUN] = {0};
    if (run.line < panels->lines) {
        const void *first = tensor_address(factor, place_of(run.line, run.first_term, run.batch));
#pragma GCC unroll 8
        for (int i = 0; i < PACKED_RUN; i++) {
            int64_t offset = (i < run.length ? i : 0) * factor->col_step;
            values[i] = (float)dtype_decode(factor->dtype, bits_load(factor->dtype, first, offset));
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < PACKED_RUN; i++)
        if (i < run.length)
            ((float *)panels->data)[run.index + i * panels->width] = values[i];
    tally_range_of_run(tally, values);
}
PORTABLE_TYPED_KERNEL(pack_floats, 2 * KERNEL_LIGHT / PACKED_RUN, pack.factor)
