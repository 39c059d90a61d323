/* Turns one query's scores into weights. */
#pragma once

#include "kernels/portable/attention_pairs.h"
#include "kernels/portable/attention_team.h"

#define QUAD 4 /* neighbouring pairs, which a member moves as one */
#define FOR_QUAD(i) _Pragma("GCC unroll 4") for (int i = 0; i < QUAD; i++)

typedef working value_quad __attribute__((vector_size(QUAD * sizeof(working))));
typedef uint32_t errors_quad __attribute__((vector_size(QUAD * sizeof(uint32_t))));

/* A member's share of a row. */
struct row_share {
    value_quad *values;
    errors_quad *errors;
    const uint8_t *live;
    int member, members, quads;
};

#define FOR_LIVE_QUADS(quad, row) \
    for (int quad = (row)->member; quad < (row)->quads; quad += row_team_size((row)->members)) \
        if ((row)->live[quad / (ATTENTION_TILE / QUAD)])

struct softmax {
    working max, sum;       /* of the scores, and of e^(score - max) */
    float operand_variance; /* relative, of the sum, from the rounding of q or k */
    float common_variance;  /* relative, of all the weights, from arithmetic in f32 */
};

PORTABLE working exponential(working x)
{
#ifdef __CUDA__
    const float log2_e = 0x1.715476p0F;
    return IS_WIDE ? (working)real_exp(x) : __nvvm_ex2_approx_ftz_f((float)x * log2_e);
#else
    return IS_WIDE ? (working)__builtin_exp(x) : __builtin_expf((float)x);
#endif
}

PORTABLE working row_max(const struct row_share *row)
{
    working max = MASKED_SCORE;
    FOR_LIVE_QUADS (quad, row) {
        value_quad scores = row->values[quad];
        FOR_QUAD (i)
            max = scores[i] > max ? scores[i] : max;
    }
    return (working)row_team_join(row->members, JOIN_MAX, max);
}

/* Replaces each score that is not masked by e^(score - max). */
PORTABLE struct softmax sum_exponentials(const struct row_share *row, working max)
{
    working sum = 0;
    float operand = 0, arithmetic = 0;
    FOR_LIVE_QUADS (quad, row) {
        value_quad terms = row->values[quad];
        errors_quad errors = row->errors[quad];
        FOR_QUAD (i) {
            bool masked = terms[i] == MASKED_SCORE;
            working term = masked ? 0 : exponential(terms[i] - max);
            terms[i] = masked ? MASKED_SCORE : term;
            sum += term;
            operand += squared((float)term) * errors_first(errors[i]);
            arithmetic += squared((float)term) * errors_second(errors[i]);
        }
        row->values[quad] = terms;
    }
    sum = (working)row_team_join(row->members, JOIN_SUM, sum);
    float square = squared((float)sum);
    struct softmax softmax = {max, sum,
                              (float)row_team_join(row->members, JOIN_SUM, operand) / square,
                              (float)row_team_join(row->members, JOIN_SUM, arithmetic) / square};
    return softmax;
}

/* The relative variance of the row's sum in f32, and of its logarithm, from which the backward pass
 * takes P. Small or equal terms make a sum drift: how far is measured, as what each term loses when
 * it is added to a number of the sum's size. */
PORTABLE float sum_variance(const struct row_share *row, const struct softmax *softmax)
{
    const int exponent = real_exponent(softmax->sum);
    const float size = (float)power_of_two(exponent);
    float lost = 0, seen = 0;
    FOR_LIVE_QUADS (quad, row) {
        value_quad terms = row->values[quad];
        FOR_QUAD (i) {
            float term = (float)terms[i];
            bool masked = terms[i] == MASKED_SCORE;
            lost += masked ? 0 : ((size + term) - size) - term;
            seen += masked ? 0 : 1;
        }
    }
    lost = (float)row_team_join(row->members, JOIN_SUM, lost);
    seen = (float)row_team_join(row->members, JOIN_SUM, seen);
    float log_sum = __builtin_fabsf((float)softmax->max) + (float)exponent + 1; /* or less */
    return squared(lost / (float)softmax->sum) +
           F32_VARIANCE * (seen * squared((float)RAMP_RMS) + FUNCTION_ROUNDINGS +
                           EXPONENT_ROUNDINGS * squared(log_sum));
}

PORTABLE struct pair weight_of(const struct attention_model *model, const struct softmax *softmax,
                               working p, uint32_t score_errors)
{
    /* The softmax cancels the share p of an error that is the same each time it is computed. */
    float operands = (1 - 2 * (float)p) * errors_first(score_errors) + softmax->operand_variance;
    float relative = (operands < 0 ? 0 : operands) + model->operand_variance +
                     softmax->common_variance + errors_second(score_errors);
    float variance = squared((float)p) * relative + model->least_variance;
    struct pair pair = {p, errors_pack(variance, rough_root(variance))};
    return pair;
}

PORTABLE void store_weights(const struct attention_model *model, const struct row_share *row,
                            const struct softmax *softmax)
{
    const working per_sum = 1 / softmax->sum;
    FOR_LIVE_QUADS (quad, row) {
        value_quad values = row->values[quad];
        errors_quad errors = row->errors[quad];
        FOR_QUAD (i) {
            struct pair weight = weight_of(model, softmax, values[i] * per_sum, errors[i]);
            bool masked = values[i] == MASKED_SCORE;
            values[i] = masked ? 0 : weight.value;
            errors[i] = masked ? 0 : weight.errors;
        }
        row->values[quad] = values;
        row->errors[quad] = errors;
    }
}

PORTABLE void softmax_at(const struct attention_softmax_args *args, struct place at)
{
    if (!is_team_member(at))
        return;
    const struct attention_pass *pass = &args->pass;
    const struct attention_model model = *pass->model;
    struct place first = place_of(at.col, 0, at.batch);
    int64_t first_quad = pair_index(pass, first) / QUAD;
    struct row_share row = {(value_quad *)pass->values + first_quad,
                            (errors_quad *)pass->errors + first_quad,
                            tile_is_live(pass, first),
                            (int)at.row,
                            args->members,
                            pass->key_pitch / QUAD};
    struct softmax softmax = sum_exponentials(&row, row_max(&row));
    softmax.common_variance += sum_variance(&row, &softmax);
    store_weights(&model, &row, &softmax);
}
