/* The arithmetic of the kernels that work on sketches. */
#pragma once

#include "kernels/portable/measures.h"
#include "kernels/portable/sketch.h"

/* From a number's real part to its imaginary one, in doubles. */
PORTABLE int imaginary_offset(enum dtype dtype)
{
    return sketch_is_wide(dtype) ? 2 * PROBES : PROBES;
}

/* A place in a sketch has the probe for its row. */
PORTABLE double *sketch_address(const struct sketch *sketch, struct place at, enum dtype dtype)
{
    double *data = (double *)__builtin_assume_aligned(sketch->data, PROBES * sizeof *data);
    return data + (at.batch * sketch->batch_step + at.col) * sketch_planes(dtype) * PROBES + at.row;
}

PORTABLE double *sketch_size(const struct sketch *sketch, struct place at)
{
    return sketch->sizes + at.batch * sketch->batch_step + at.col;
}

PORTABLE struct wide_number sketch_load(const struct sketch *sketch, struct place at,
                                        enum dtype dtype)
{
    const double *re = sketch_address(sketch, at, dtype), *im = re + imaginary_offset(dtype);
    struct wide_number z = {{re[0], dtype_is_complex(dtype) ? im[0] : 0}, {0, 0}};
    if (sketch_is_wide(dtype))
        z.low = number_of(re[PROBES], dtype_is_complex(dtype) ? im[PROBES] : 0);
    return z;
}

/* Stores one probe's number, given the address of its real part. */
PORTABLE void planes_store(double *re, struct wide_number z, enum dtype dtype)
{
    double *im = re + imaginary_offset(dtype);
    re[0] = z.high.re;
    if (sketch_is_wide(dtype))
        re[PROBES] = z.low.re;
    if (dtype_is_complex(dtype))
        im[0] = z.high.im;
    if (dtype == DTYPE_C128)
        im[PROBES] = z.low.im;
}

PORTABLE void sketch_store(const struct sketch *sketch, struct place at, struct wide_number z,
                           enum dtype dtype)
{
    planes_store(sketch_address(sketch, at, dtype), z, dtype);
}

PORTABLE struct wide_number wide_of(struct number z)
{
    struct wide_number wide = {z, {0, 0}};
    return wide;
}

/* sum += x * factor, for one part of each. `low` is left alone unless the dtype is wide. */
PORTABLE void add_real_product(double *high, double *low, double x_high, double x_low,
                               double factor, enum dtype dtype)
{
    if (!sketch_is_wide(dtype)) {
        *high = __builtin_fma(x_high, factor, *high);
        return;
    }
    wide_add_product(high, low, x_high, factor);
    *low = __builtin_fma(x_low, factor, *low);
}

/* sum += x * factor */
PORTABLE void add_product(struct wide_number *sum, struct wide_number x, struct number factor,
                          enum dtype dtype)
{
    add_real_product(&sum->high.re, &sum->low.re, x.high.re, x.low.re, factor.re, dtype);
    if (!dtype_is_complex(dtype))
        return;
    add_real_product(&sum->high.re, &sum->low.re, x.high.im, x.low.im, -factor.im, dtype);
    add_real_product(&sum->high.im, &sum->low.im, x.high.re, x.low.re, factor.im, dtype);
    add_real_product(&sum->high.im, &sum->low.im, x.high.im, x.low.im, factor.re, dtype);
}

/* One part of a column, for every probe: sum += x * factor. */
PORTABLE void add_part(double *sum, const double *x, double factor, enum dtype dtype)
{
    const int to_low = sketch_is_wide(dtype) ? PROBES : 0;
#ifdef __CUDA__ /* so that the sums stay in registers */
#pragma unroll
#endif
    for (int probe = 0; probe < PROBES; probe++)
        add_real_product(&sum[probe], &sum[to_low + probe], x[probe], x[to_low + probe], factor,
                         dtype);
}

/* The same for a whole column. */
PORTABLE void add_column(double *sum, const double *x, struct number factor, enum dtype dtype)
{
    const int to_imaginary = imaginary_offset(dtype);
    add_part(sum, x, factor.re, dtype);
    if (!dtype_is_complex(dtype))
        return;
    add_part(sum, x + to_imaginary, -factor.im, dtype);
    add_part(sum + to_imaginary, x, factor.im, dtype);
    add_part(sum + to_imaginary, x + to_imaginary, factor.re, dtype);
}

PORTABLE void copy_column(double *to, const double *from, enum dtype dtype)
{
#pragma GCC unroll 32
    for (int i = 0; i < MOST_PLANES * PROBES; i++)
        if (i < sketch_planes(dtype) * PROBES)
            to[i] = from[i];
}

/* squares_add, but quick for zeros and for numbers of ordinary size, as all that come from floats
 * are. */
PORTABLE void add_size(struct squares *squares, double size, enum dtype dtype)
{
    const int edge = real_exponent(SQUARES_EDGE), exponent = real_exponent(size);
    if (!sketch_is_wide(dtype) || __builtin_expect(exponent > -edge && exponent < edge, true))
        squares->medium = __builtin_fma(size, size, squares->medium);
    else if (size != 0)
        squares_add(squares, size);
}
