#include "kernels/portable/stated.h"

PORTABLE void check_stated_at(const struct check_stated_args *args, struct place at,
                              struct tally *tally)
{
    struct number wanted = tensor_load(&args->wanted, at);
    double size = number_is_finite(wanted) ? number_abs(wanted) : 0;
    double bound = args->tolerance * (size > args->typical ? size : args->typical);
    struct expectation want = {{wanted, {0, 0}}, {bound, bound, 0}, LATITUDE_NONE};
    compare_element(&args->comparison, at, want, tally);
}
PORTABLE_KERNEL(check_stated, KERNEL_LIGHT)
