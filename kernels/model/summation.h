/* What rounding does to a sum of products. docs/error-model.md derives each term. */
#pragma once

#include "kernels/portable/compare.h"

/* The least careful arithmetic that a correct implementation may use. */
struct arithmetic {
    enum dtype accumulator;
    bool truncates;   /* additions round toward zero, as tensor cores' do */
    int exact_digits; /* bits that every intermediate keeps; 0 if no data make the sum exact */
    int input_digits; /* bits of an input that reach the multiplier */
    /* The relative error of one term before it is added: its root mean square, and the most that
     * all the terms can have in common. */
    double term_noise, term_bias;
    double run_bias;  /* the same again, but only where terms have one sign */
    double underflow; /* the spacing of the least numbers that an input or a sum is rounded to */
    /* Up to this many partial sums may be rounded to `split_dtype`, and added in it. */
    int64_t splits;
    enum dtype split_dtype;
    int64_t extra_steps;   /* roundings beyond one for each term: scaling, the addend */
    bool has_random_signs; /* the terms are independent, and as likely negative as positive */
};

/* The sizes of a sum's terms t_1 … t_k. */
struct sum_profile {
    double value;  /* |t_1 + … + t_k| */
    double total;  /* |t_1| + … + |t_k| */
    double spread; /* the root of t_1^2 + … + t_k^2 */
    double reach;  /* the largest partial sum, taken in order */
};

/* By Hoeffding's inequality, independent errors pass this many times the root of the sum of their
 * squared bounds with a probability below 3e-14. */
#define HOEFFDING_FACTOR 8.0
#define ALLOWED_SIGMAS 6.0
/* The root mean square of one rounding's relative error, over the unit roundoff. */
#define ROUNDING_RMS 0.43
/* The root mean square of the partial sums: over `spread` for a random walk, and over `reach`
 * for a ramp. */
#define WALK_RMS 0.7071
#define RAMP_RMS 0.5774
/* A tensor core truncates its accumulator once in 4 or more terms, by u times a partial sum that
 * averages half the reach. */
#define ACCUMULATOR_DRIFT 0.125
/* The H100, which adds 16 terms at once with two spare bits, shows this share of the drift. */
#define USUAL_DRIFT_SHARE 0.0625

/* The error of `steps` additions, each rounded with the unit roundoff `unit`. */
PORTABLE struct rounding additions_rounding(struct sum_profile sum, double steps, double unit,
                                            bool truncates)
{
    double root_steps = real_sqrt(steps);
    double largest_partial = sum.total / 2 + sum.value / 2; /* in any order */
    double worst_case = steps * unit * (truncates ? 2 : 1) * sum.total;
    double aligned = steps * unit * sum.reach; /* if every error had the same sign */
    double coherence = error_ratio(sum.reach, sum.total);
    double drift = aligned * (truncates ? coherence + ACCUMULATOR_DRIFT : coherence / 2);
    double noise =
        ROUNDING_RMS * unit * root_steps * real_max(WALK_RMS * sum.spread, RAMP_RMS * sum.reach);

    struct rounding rounding;
    rounding.bound =
        real_min(worst_case, HOEFFDING_FACTOR * root_steps * unit * largest_partial + aligned);
    rounding.allowance = real_min(rounding.bound, ALLOWED_SIGMAS * noise + drift);
    rounding.sigma = noise + (truncates ? USUAL_DRIFT_SHARE * drift : 0);
    return rounding;
}

/* Terms of random sign have partial sums that, in any order, keep near the ramp from 0 to their
 * sum. Their distance from it is a Brownian bridge, whose widest mode has a root mean square of
 * `spread` / pi. That mode and the roundings are two normal variables, and the error goes as their
 * product; both together pass TAIL_SIGMAS with a probability of 1e-14. */
#define TAIL_SIGMAS 8.0
#define BRIDGE_RMS 0.3183
#define TRUNCATIONS_PER_TERM 0.25
/* A bound within this share of the spread is tight enough, and assumes less. */
#define TIGHT_SHARE 0.01

/* The error of `steps` additions in one dtype. Where they are coarse or very many, only what is
 * known of the terms keeps the bound useful. */
PORTABLE struct rounding stage_rounding(const struct arithmetic *arithmetic, struct sum_profile sum,
                                        double steps, enum dtype dtype, bool truncates)
{
    double unit = dtype_unit(dtype);
    struct rounding rounding = additions_rounding(sum, steps, unit, truncates);
    if (!arithmetic->has_random_signs || !(rounding.bound > TIGHT_SHARE * sum.spread))
        return rounding;
    double partial = RAMP_RMS * sum.value + TAIL_SIGMAS / 2 * BRIDGE_RMS * sum.spread;
    double noise = TAIL_SIGMAS * ROUNDING_RMS * unit * real_sqrt(steps) * partial;
    double drift = truncates ? TRUNCATIONS_PER_TERM * 2 * steps * unit * partial : 0;
    rounding.bound = real_min(rounding.bound, real_max(noise + drift, TIGHT_SHARE * sum.spread));
    rounding.allowance = real_min(rounding.allowance, rounding.bound);
    return rounding;
}

/* The error of terms that are rounded before they are added. */
PORTABLE struct rounding terms_rounding(struct sum_profile sum, const struct arithmetic *arithmetic)
{
    double noise = arithmetic->term_noise * sum.spread;
    double run_bias = arithmetic->run_bias * sum.value * error_ratio(sum.value, sum.total);
    double bias = arithmetic->term_bias * sum.value + run_bias;
    /* No rounding error passes sqrt(3) times its root mean square, nor a pair's twice that. */
    struct rounding rounding = {2 * HOEFFDING_FACTOR * noise + bias, ALLOWED_SIGMAS * noise + bias,
                                noise + USUAL_DRIFT_SHARE * run_bias};
    return rounding;
}

/* The error of a sum of `terms` terms. An underflow's error is multiplied by at most `gain`. */
PORTABLE struct rounding summation_rounding(const struct arithmetic *arithmetic, int64_t terms,
                                            struct sum_profile sum, double gain)
{
    double steps = (double)(terms + arithmetic->extra_steps);
    double underflow = steps * arithmetic->underflow * gain;
    struct rounding rounding = {underflow, underflow, 0};
    rounding =
        rounding_add(rounding, stage_rounding(arithmetic, sum, steps, arithmetic->accumulator,
                                              arithmetic->truncates));
    if (arithmetic->term_noise > 0)
        rounding = rounding_add(rounding, terms_rounding(sum, arithmetic));
    if (arithmetic->splits > 0)
        rounding =
            rounding_add(rounding, stage_rounding(arithmetic, sum, (double)arithmetic->splits,
                                                  arithmetic->split_dtype, false));
    return rounding;
}

/* The largest number that every intermediate can hold. */
PORTABLE double arithmetic_largest(const struct arithmetic *arithmetic)
{
    double largest = formats[arithmetic->accumulator].largest;
    return arithmetic->splits > 0 ? real_min(largest, formats[arithmetic->split_dtype].largest)
                                  : largest;
}

/* Whether multiples of 2^grain whose sizes add up to `total` have an exact sum in any order. */
PORTABLE bool summation_is_exact(const struct arithmetic *arithmetic, double total, int grain)
{
    return arithmetic->exact_digits > 0 && power_of_two(grain) >= arithmetic->underflow &&
           total < power_of_two(grain + arithmetic->exact_digits) &&
           total <= arithmetic_largest(arithmetic);
}

/* IEEE 754 arithmetic in one dtype, rounding to nearest. */
PORTABLE struct arithmetic arithmetic_plain(enum dtype dtype)
{
    const int64_t scalings = 4; /* by alpha and beta, each complex */
    int digits = formats[dtype].digits;
    struct arithmetic plain = {.accumulator = dtype_real(dtype),
                               .exact_digits = digits,
                               .input_digits = digits,
                               .underflow = dtype_ulp(dtype, 0),
                               .extra_steps = scalings};
    return plain;
}
