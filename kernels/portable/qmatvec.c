#define BLOCKS_FOR_ONE_LOOP 3
#include "kernels/portable/qmatvec.h"

/* The weights' noise is that of a kernel that rounds each of them three times, and even then an
 * element passes this many times it with a probability below 3e-12. */
#define WEIGHT_BOUND_SIGMAS 7.0

/* Counts of bits are divided by multiplying with a fraction of this many bits. */
#define RATIO_BITS 16

struct quantized_sum {
    double value, total, squares, reach;
    /* A kernel may sum scale * level * x and scale * zero * x apart, and equal weights round alike.
     * Both errors grow with a group's largest weight times its sum of x: this is the sum of the
     * squares of that. */
    double sway_squared;
    double ceiling; /* no intermediate is larger, however the terms are factored */
};

PORTABLE void qmatvec_groups_at(const struct qmatvec_groups_args *args, struct place at,
                                struct tally *tally)
{
    (void)tally;
    const double *x = args->x + at.batch * args->terms;
    double sum = 0, total = 0, squares = 0;
    int64_t end = int_min((at.row + 1) * args->group, args->terms);
    for (int64_t i = at.row * args->group; i < end; i++) {
        sum += x[i];
        total += real_abs(x[i]);
        squares += x[i] * x[i];
    }
    struct x_group group = {total, real_max(sum * sum, squares)};
    args->groups[at.row + divide_up(args->terms, args->group) * at.batch] = group;
}
PORTABLE_KERNEL(qmatvec_groups, KERNEL_HEAVY)

/* An output's levels are one little-endian stream of bits along its row of `a`. A word is asked for
 * well before it is needed. */
struct level_stream {
    const uint32_t *next, *last;
    uint32_t fetched;
    uint64_t bits;
    int n_bits;
};

PORTABLE void fetch_word(struct level_stream *stream, int64_t step)
{
    stream->fetched = *stream->next;
    stream->next += stream->next < stream->last ? step : 0;
}

PORTABLE void add_group(const struct qmatvec_check_args *args, struct place at, int64_t group,
                        struct level_stream *stream, struct quantized_sum *sum)
{
    struct place shared = place_of(at.row, group, 0);
    double scale = tensor_load(&args->scales, shared).re;
    int zero = (int)tensor_bits(&args->zeros, shared, 0), top = (1 << args->bits) - 1;
    const double *x = args->x + at.batch * args->terms + group * args->group;
    double value = 0, total = 0, squares = 0; /* without the scale */
    const int per_bit = (1 << RATIO_BITS) / args->bits + 1;
    int left = (int)int_min(args->group, args->terms - group * args->group);
    while (left > 0) {
        if (stream->n_bits < args->bits) {
            stream->bits |= (uint64_t)stream->fetched << stream->n_bits;
            stream->n_bits += PACKED_WORD_BITS;
            fetch_word(stream, args->a.col_step);
        }
        int count = (int)int_min(left, stream->n_bits * per_bit >> RATIO_BITS);
#pragma GCC unroll 4
        for (int i = 0; i < count; i++, stream->bits >>= args->bits) {
            double term = ((int)(stream->bits & (unsigned)top) - zero) * x[i];
            value += term;
            total += real_abs(term);
            squares += term * term;
        }
        stream->n_bits -= count * args->bits;
        x += count;
        left -= count;
        double partial = real_abs(sum->value + scale * value);
        sum->reach = partial > sum->reach ? partial : sum->reach;
    }
    struct x_group of_x = args->groups[group + args->scales.extent.cols * at.batch];
    double largest_weight = scale * (double)int_max(zero, top - zero);
    sum->value += scale * value;
    sum->total += real_abs(scale) * total;
    sum->squares += scale * scale * squares;
    sum->sway_squared += largest_weight * largest_weight * of_x.sway_squared;
    sum->ceiling += real_abs(scale) * (top + zero) * of_x.total;
}

PORTABLE struct quantized_sum sum_row(const struct qmatvec_check_args *args, struct place at)
{
    struct quantized_sum sum = {0, 0, 0, 0, 0, 0};
    if (args->terms == 0)
        return sum;
    const uint32_t *first = (const uint32_t *)args->a.data + at.row;
    struct level_stream stream = {first, first + (args->a.extent.cols - 1) * args->a.col_step, 0, 0,
                                  0};
    fetch_word(&stream, args->a.col_step);
    for (int64_t group = 0; group < args->scales.extent.cols; group++)
        add_group(args, at, group, &stream, &sum);
    return sum;
}

PORTABLE bool sum_is_exact(const struct qmatvec_check_args *args, double ceiling)
{
    const struct arithmetic *arithmetic = &args->arithmetic;
    int x_grain = tally_grain(args->x_range), scale_grain = tally_grain(args->scale_range);
    double largest_weight = args->scale_range->max_value * ((1 << args->bits) - 1);
    return ceiling == 0 || (largest_weight < power_of_two(scale_grain + arithmetic->input_digits) &&
                            power_of_two(x_grain) >= arithmetic->underflow &&
                            summation_is_exact(arithmetic, ceiling, x_grain + scale_grain));
}

PORTABLE struct rounding sum_rounding(const struct qmatvec_check_args *args,
                                      struct quantized_sum sum)
{
    struct sum_profile plain = {real_abs(sum.value), sum.total, real_sqrt(sum.squares), sum.reach};
    struct sum_profile factored = plain;
    double swayed = real_sqrt(sum.squares + sum.sway_squared);
    factored.spread = real_max(swayed, sum.reach);
    factored.total = real_max(sum.total, factored.spread);
    double gain = real_max(args->scale_range->max_value * (1 << args->bits), 1);
    struct rounding rounding = summation_rounding(&args->arithmetic, args->terms, factored, gain);
    rounding.sigma = summation_rounding(&args->arithmetic, args->terms, plain, gain).sigma;
    /* Narrow additions have a noise that already allows for the largest partial sum. */
    if (args->arithmetic.term_noise > 0)
        rounding.bound = real_min(rounding.bound, 2 * rounding.allowance);
    double noise = args->weight_noise * swayed;
    struct rounding of_weights = {WEIGHT_BOUND_SIGMAS * noise, args->weight_sigmas * noise,
                                  args->weight_noise * plain.spread};
    return rounding_add(rounding, of_weights);
}

PORTABLE void qmatvec_check_at(const struct qmatvec_check_args *args, struct place at,
                               struct tally *tally)
{
    struct quantized_sum sum = sum_row(args, at);
    struct expectation want = {{{sum.value, 0}, {0, 0}}, {0, 0, 0}, LATITUDE_NONE};
    if (!sum_is_exact(args, sum.ceiling))
        want.rounding = sum_rounding(args, sum);
    if (!(sum.ceiling <= args->largest))
        want.latitude = LATITUDE_NONFINITE;
    compare_element(&args->comparison, at, want, tally);
}
PORTABLE_KERNEL(qmatvec_check, KERNEL_HEAVY)
