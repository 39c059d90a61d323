#include "kernels/portable/triangular.h"

#include "kernels/portable/random.h"

PORTABLE void lift_diagonal_at(const struct lift_diagonal_args *args, struct place at,
                               struct tally *tally)
{
    (void)tally;
    at.col = at.row;
    struct number z = tensor_load(&args->a, at);
    z.re = __builtin_copysign(1 + random_uniform(real_bits(z.re), 0), z.re);
    tensor_store(&args->a, at, z);
}
PORTABLE_KERNEL(lift_diagonal, KERNEL_LIGHT)

PORTABLE void excuse_singular_at(const struct excuse_singular_args *args, struct place at,
                                 struct tally *tally)
{
    (void)tally;
    struct number z = tensor_get(&args->triangle, at);
    double least_normal = power_of_two(formats[args->triangle.dtype].min_exponent);
    if (number_is_finite(z) && (at.row != at.col || number_abs(z) >= least_normal))
        return;
    struct extent flags = extent_of(args->flags.extent.rows, args->flags.extent.cols, 1);
    for (int64_t i = 0; i < extent_volume(flags); i++) {
        struct place flag = extent_place(flags, i);
        tensor_set_bits(&args->flags, place_of(flag.row, flag.col, at.batch), 0, 1);
    }
}
PORTABLE_KERNEL(excuse_singular, KERNEL_LIGHT)

PORTABLE void excuse_special_at(const struct excuse_special_args *args, struct place at,
                                struct tally *tally)
{
    if (number_is_finite(tensor_load(&args->given, at)))
        return;
    tensor_set_bits(&args->flags, at, 0, 1);
    tally->wrong += number_is_finite(tensor_load(&args->solution, at));
}
PORTABLE_TYPED_KERNEL(excuse_special, KERNEL_LIGHT, given)
