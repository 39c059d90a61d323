#include "kernels/portable/spectra.h"

#include "kernels/portable/measures.h"
#include "kernels/portable/random.h"

#define TWO_PI 6.283185307179586

/* base^fraction for a fraction from 0 to 1: a product of repeated roots, one for each binary digit.
 */
PORTABLE double fractional_power(double base, double fraction)
{
    double power = 1;
    for (int digit = 0; digit < F64_FRACTION_BITS && fraction > 0; digit++) {
        if (fraction >= 1) {
            power *= base;
            fraction -= 1;
        }
        fraction *= 2;
        base = real_sqrt(base);
    }
    return power;
}

PORTABLE void fill_spectrum_at(const struct fill_spectrum_args *args, struct place at,
                               struct tally *tally)
{
    (void)tally;
    int64_t count = args->values.extent.rows;
    double value = (1 + (double)at.row * args->unit) / (2 * at.row < count ? 1 : args->cond);
    if (args->pattern == MATRIX_GRADED)
        value = real_min(EVENED_RANGE / grade(args->cond, at.row, count), 1);
    if (args->pattern == MATRIX_CONDITIONED)
        value = 1 / fractional_power(args->cond, (double)at.row / (double)int_max(count - 1, 1));
    bool negative = args->alternates_sign && at.row % 2 == 1;
    tensor_store(&args->values, at, number_of(negative ? -value : value, 0));
}
PORTABLE_KERNEL(fill_spectrum, KERNEL_HEAVY)

/* cos(2 pi turns), for at most a few turns. */
PORTABLE double cosine_of_turns(double turns)
{
    const int taylor_degree = 22; /* (pi / 2)^24 / 24! is below 2^-53 */
    double from_whole = real_abs(turns - real_round_to(turns, 1));
    bool negative = from_whole > 0.25;
    double angle = TWO_PI * (negative ? 0.5 - from_whole : from_whole), sum = 1;
#pragma GCC unroll 11
    for (int degree = taylor_degree; degree > 0; degree -= 2)
        sum = 1 - sum * (angle * angle) * (1.0 / (degree * (degree - 1)));
    return negative ? -sum : sum;
}

PORTABLE struct number phase_of_turns(double turns)
{
    return number_of(cosine_of_turns(turns), cosine_of_turns(turns - 0.25));
}

PORTABLE struct basis_row *basis_row_at(const struct basis_rows *rows, int64_t row, int64_t batch)
{
    return &rows->data[batch * rows->count + row];
}

PORTABLE void shuffle_basis_at(const struct shuffle_basis_args *args, struct place at,
                               struct tally *tally)
{
    (void)tally;
    const uint64_t large_prime = 2654435761; /* above any m, so multiplying by it permutes */
    uint64_t m = (uint64_t)args->rows.count, key = random_bits(args->key, at.batch);
    double turns = random_uniform(key, at.row);
    struct basis_row *row = basis_row_at(&args->rows, at.row, at.batch);
    row->frequency = (int64_t)(((uint64_t)at.row * large_prime + (key >> 32)) % m);
    row->phase = args->is_complex ? phase_of_turns(turns) : number_of(turns < 0.5 ? 1 : -1, 0);
}
PORTABLE_KERNEL(shuffle_basis, KERNEL_HEAVY)

/* cos x + sin x is the root of 2 times the cosine of an eighth of a turn less. */
PORTABLE void fill_basis_at(const struct fill_basis_args *args, struct place at,
                            struct tally *tally)
{
    (void)tally;
    struct basis_row row = *basis_row_at(&args->rows, at.row, at.batch);
    int64_t m = args->rows.count;
    double turns = (double)(row.frequency * at.col % m) / (double)m - 0.125;
    double value = real_sqrt(2 / (double)m) * cosine_of_turns(turns);
    if (args->weights.data)
        value *= tensor_load(&args->weights, place_of(at.col, 0, 0)).re;
    tensor_store(&args->basis, at, number_scale(row.phase, value));
}
PORTABLE_KERNEL(fill_basis, KERNEL_LIGHT)

/* The elements of a dense c128 tensor. */
PORTABLE struct number *numbers_of(const struct tensor *tensor)
{
    return (struct number *)__builtin_assume_aligned(tensor->data, sizeof(struct number));
}

PORTABLE void fill_roots_at(const struct fill_roots_args *args, struct place at,
                            struct tally *tally)
{
    (void)tally;
    numbers_of(&args->roots)[at.row] =
        phase_of_turns((double)at.row / (double)args->roots.extent.rows);
}
PORTABLE_KERNEL(fill_roots, KERNEL_HEAVY)

PORTABLE int64_t add_modulo(int64_t a, int64_t b, int64_t n)
{
    return a + b < n ? a + b : a + b - n;
}

PORTABLE void transform_values_at(const struct transform_values_args *args, struct place at,
                                  struct tally *tally)
{
    (void)tally;
    const double *values = (const double *)args->values.data;
    int64_t n = args->values.extent.rows, first = at.col * TRANSFORM_CHUNK;
    int64_t turn = at.row * first % n;
    struct number sum = {0, 0};
#pragma GCC unroll 8
    for (int64_t k = first; k < int_min(first + TRANSFORM_CHUNK, n); k++) {
        sum = number_add(sum, number_scale(numbers_of(&args->roots)[turn], values[k]));
        turn = add_modulo(turn, at.row, n);
    }
    numbers_of(&args->parts)[at.col * n + at.row] = sum;
}
PORTABLE_KERNEL(transform_values, KERNEL_HEAVY)

PORTABLE void sum_transform_at(const struct sum_transform_args *args, struct place at,
                               struct tally *tally)
{
    (void)tally;
    int64_t n = args->parts.extent.rows;
    struct number sum = {0, 0};
    for (int64_t chunk = 0; chunk < args->parts.extent.cols; chunk++)
        sum = number_add(sum, numbers_of(&args->parts)[chunk * n + at.row]);
    numbers_of(&args->transform)[at.row] = number_of(sum.re / (double)n, sum.im / (double)n);
}
PORTABLE_KERNEL(sum_transform, KERNEL_HEAVY)

PORTABLE void fill_from_transform_at(const struct fill_from_transform_args *args, struct place at,
                                     struct tally *tally)
{
    (void)tally;
    const struct number *f = numbers_of(&args->transform);
    struct basis_row left = *basis_row_at(&args->left, at.row, at.batch);
    struct basis_row right = *basis_row_at(&args->right, at.col, at.batch);
    int64_t n = args->left.count;
    double value = f[add_modulo(left.frequency, n - right.frequency, n)].re +
                   f[add_modulo(left.frequency, right.frequency, n)].im;
    tensor_store(&args->matrix, at,
                 number_scale(number_mul(left.phase, number_conj(right.phase)), value));
}
PORTABLE_TYPED_KERNEL(fill_from_transform, KERNEL_LIGHT, matrix)
