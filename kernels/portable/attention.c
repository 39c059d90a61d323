/* The parts of attention's reference that come before and after the work on pairs of tokens. */
#define BLOCKS_FOR_ONE_LOOP 2
#include "kernels/portable/attention_noise.h"
#include "kernels/portable/attention_team.h"

/* In its unit, an input's largest element has this exponent. Then no sum of squares overflows. */
#define INPUT_EXPONENT 10
/* Below any float's, and safe to add three times. */
#define EXPONENT_OF_ZERO (-200)

/* A uniform error has tails no heavier than a normal one of its own variance. That is greatest at
 * the bottom of a binade, where an ulp is twice the unit roundoff. */
#define BOUND_SIGMAS (HOEFFDING_FACTOR * 2 * UNIFORM_RMS / ROUNDING_RMS)

PORTABLE void attention_survey_at(const struct attention_survey_args *args, struct place at,
                                  struct tally *tally)
{
    double size = real_abs(tensor_load(&args->input, at).re);
    tally->nonfinite += !real_is_finite(size);
    tally_raise(&tally->max_value, real_is_finite(size) ? size : 0);
}
PORTABLE_TYPED_KERNEL(attention_survey, KERNEL_LIGHT, input)

PORTABLE float least_variance(double noise)
{
    return squared((float)real_max(noise, LEAST_SQUARABLE));
}

PORTABLE void attention_units_at(const struct attention_units_args *args, struct place at,
                                 struct tally *tally)
{
    (void)at;
    (void)tally;
    struct attention_model model = args->given;
    for (int input = 0; input < ATTENTION_INPUTS; input++) {
        const struct tally *survey = args->surveys[input];
        int64_t exponent = int_max(real_exponent(survey->max_value), EXPONENT_OF_ZERO);
        model.unit[input] = power_of_two(exponent - INPUT_EXPONENT);
        model.nonfinite |= survey->nonfinite > 0;
    }
    /* dS may be rounded before it is scaled or after. Its unit must hold that underflow too. */
    double least = model.least_noise * real_max(model.scale, 1);
    double natural_unit = model.scale * model.unit[OF_DO] * model.unit[OF_V];
    model.gradient_unit = real_max(natural_unit, least * power_of_two(-2 * INPUT_EXPONENT));
    model.score_factor = model.scale * model.unit[OF_Q] * model.unit[OF_K];
    model.gradient_factor = natural_unit / model.gradient_unit;
    model.least_variance = least_variance(model.least_noise);
    model.least_gradient_variance = least_variance(least / model.gradient_unit);
    *args->model = model;
}
PORTABLE_KERNEL(attention_units, KERNEL_HEAVY)

PORTABLE void attention_input_at(const struct attention_input_args *args, struct place at,
                                 struct tally *tally)
{
    (void)tally;
    struct extent padded = args->from.extent;
    padded.rows = divide_up(padded.rows, ATTENTION_LANES) * ATTENTION_LANES;
    double x = at.row < args->from.extent.rows ? tensor_load(&args->from, at).re : 0;
    args->to[extent_index(padded, at)] = (float)(x * power_of_two(-real_exponent(*args->unit)));
}
PORTABLE_TYPED_KERNEL(attention_input, KERNEL_LIGHT, from)

/* The outputs. */

/* Of a sum's value. */
PORTABLE double sum_unit(const struct attention_model *model, enum attention_input factor)
{
    return model->unit[factor] * (factor == OF_Q || factor == OF_K ? model->gradient_unit : 1);
}

/* The noise that the errors of the weights make. */
PORTABLE double weights_noise(const struct attention_model *model, enum attention_input factor,
                              const struct weighted_sum *sum)
{
    /* Errors that follow the weights' signs grow with the partial sums. */
    double following = model->operand_noise * sum->reach;
    if (!model->sharp)
        return real_max(real_max(rough_root(sum->variance), real_abs(sum->aligned)), following);
    /* Only D's error has one sign, and only along a row. */
    float variance = sum->variance + (factor == OF_K ? squared(sum->aligned) : 0);
    return real_max(rough_root(variance), SHARP_FOLLOWING * following);
}

PORTABLE struct rounding sum_rounding(const struct attention_model *model,
                                      enum attention_input factor, const struct weighted_sum *sum)
{
    struct rounding none = {0, 0, 0};
    if (sum->terms == 0)
        return none;
    double unit = sum_unit(model, factor);
    double flushed = LEAST_SQUARABLE * rough_root((float)sum->terms);
    double noise = (weights_noise(model, factor, sum) + flushed) * unit;
    struct rounding of_weights = {(model->sharp ? HOEFFDING_FACTOR : BOUND_SIGMAS) * noise,
                                  ALLOWED_SIGMAS * noise, noise};

    /* No weight is above its own noise over an operand's. */
    double spread = rough_root(model->wide ? sum->squares
                                           : rough_ratio(sum->variance, model->operand_variance));
    double reach = real_max(real_max(sum->reach, real_abs(sum->value)), spread) * unit;
    if (model->wide) {
        struct sum_profile profile = {real_abs(sum->value) * unit, sum->total * unit, spread * unit,
                                      reach};
        return rounding_add(of_weights,
                            summation_rounding(&model->arithmetic, sum->terms, profile, 1));
    }
    /* Beside 16-bit weights, a sum in f32 errs so little that each addition may be given the error
     * of the largest partial sum. That holds the reference's own sums too. */
    double additions = sum->terms * (reach * dtype_unit(DTYPE_F32) + model->arithmetic.underflow);
    of_weights.bound += additions;
    of_weights.allowance += additions;
    return of_weights;
}

PORTABLE void attention_check_at(const struct attention_check_args *args, struct place at,
                                 struct tally *tally)
{
    const struct attention_model *model = args->model;
    struct extent extent = args->comparison.got.extent;
    struct weighted_sum sum = args->sums[at.row + extent.cols * (at.col + extent.rows * at.batch)];
    double value = sum.value * sum_unit(model, args->factor);
    struct expectation want = {
        {{value, 0}, {0, 0}}, sum_rounding(model, args->factor, &sum), LATITUDE_NONE};
    /* A kernel may multiply a NaN by the zero weight of a masked pair. */
    if (model->nonfinite)
        want.latitude = LATITUDE_NONFINITE;
    bool must_be_special = model->nonfinite && !real_is_finite(value);
    if (!must_be_special && !real_is_finite(value + want.rounding.bound))
        want.latitude = LATITUDE_ANY;
    compare_element(&args->comparison, place_of(at.col, at.row, at.batch), want, tally);
}
PORTABLE_KERNEL(attention_check, KERNEL_LIGHT)

/* D = do . o. A kernel takes it from the o that it stored, and so inherits that one's error and
 * rounding. */

struct mean_sums {
    double value, squares;
    double variance, aligned; /* of the errors of o: if independent, and if of one sign */
};

PORTABLE struct mean_sums sum_mean(const struct attention_means_args *args, struct place at)
{
    const struct attention_pass *pass = &args->pass;
    const struct attention_model *model = pass->model;
    int64_t row = (pass->first_matrix + at.batch) * pass->queries + at.col;
    double per_unit = 1 / model->unit[OF_V];
    struct mean_sums sums = {0, 0, 0, 0};
    for (int col = (int)at.row; col < pass->width; col += row_team_size(SHORT_ROW_MEMBERS)) {
        struct weighted_sum o = args->o[row * pass->width + col];
        double d_o = pass->inputs[OF_DO][row * pass->width_pitch + col], term = d_o * o.value;
        double noise = sum_rounding(model, OF_V, &o).allowance * (1 / ALLOWED_SIGMAS);
        double error = d_o * (noise + model->least_noise) * per_unit;
        sums.value += term;
        sums.squares += term * term;
        sums.variance += error * error;
        sums.aligned += error;
    }
    sums.value = row_team_join(SHORT_ROW_MEMBERS, JOIN_SUM, sums.value);
    sums.squares = row_team_join(SHORT_ROW_MEMBERS, JOIN_SUM, sums.squares);
    sums.variance = row_team_join(SHORT_ROW_MEMBERS, JOIN_SUM, sums.variance);
    sums.aligned = row_team_join(SHORT_ROW_MEMBERS, JOIN_SUM, sums.aligned);
    return sums;
}

PORTABLE void attention_means_at(const struct attention_means_args *args, struct place at,
                                 struct tally *tally)
{
    (void)tally;
    if (!is_team_member(at))
        return;
    const struct attention_model *model = args->pass.model;
    struct mean_sums sums = sum_mean(args, at);
    struct dot_variances own = dot_variances(model, (float)sums.value, (float)sums.squares);
    double following = model->operand_noise * sums.value;
    double of_o = model->sharp ? sums.variance + following * following
                               : real_max(sums.variance, sums.aligned * sums.aligned);
    double factor = model->gradient_factor;
    float variance = (float)((of_o + own.operand + own.additions) * factor * factor);
    struct query_mean mean = {sums.value, variance, rough_root(variance)};
    if (at.row == 0)
        args->pass.means[at.batch * args->pass.queries + at.col] = mean;
}
PORTABLE_KERNEL(attention_means, KERNEL_HEAVY)
