/* The errors of attention's scores and weights, in floats. */
#pragma once

#include "kernels/portable/attention.h"

/* The variance of one rounding to f32, relative to the value. */
#define F32_VARIANCE ((float)(ROUNDING_RMS * ROUNDING_RMS * 0x1p-48))
/* An approximate exp2 or log2 errs by two ulps, which is as much as this many roundings. */
#define FUNCTION_ROUNDINGS 16
/* Of an exponent: its scaling, its change of base, the bias and the subtraction. */
#define EXPONENT_ROUNDINGS 4
/* Added to the square of an input, which may have underflowed. */
#define LEAST_FLOAT 0x1p-126F

/* Limits need few digits, and need not have the same bits everywhere. */

PORTABLE float rough_root(float x)
{
#ifdef __CUDA__
    return __nvvm_sqrt_approx_ftz_f(x);
#else
    return __builtin_sqrtf(x);
#endif
}

PORTABLE float rough_ratio(float a, float b)
{
#ifdef __CUDA__
    return __nvvm_div_approx_f(a, b);
#else
    return a / b;
#endif
}

PORTABLE float squared(float x)
{
    return x * x;
}

/* Two errors in one word, each rounded up to the upper half of a float. */
PORTABLE uint32_t errors_pack(float first, float second)
{
    const float up = 1 + 0x1p-7F;
    return (float_bits(first * up) >> 16) << 16 | float_bits(second * up) >> 16;
}

PORTABLE float errors_first(uint32_t errors)
{
    return float_from_bits(errors >> 16 << 16);
}

PORTABLE float errors_second(uint32_t errors)
{
    return float_from_bits(errors << 16);
}

struct dot_variances {
    float operand;   /* from rounding one factor of each term */
    float additions; /* from summing in f32 */
};

/* `squares` is the sum of the squares of the terms. */
PORTABLE struct dot_variances dot_variances(const struct attention_model *model, float value,
                                            float squares)
{
    /* The square of the part in which the terms are alike, and so err alike: all of it if they are
     * equal, and little if their signs are random. */
    float square = squared(value), most = model->width * squares;
    float alike = square < most ? square * rough_ratio(square, most) : square;
    struct dot_variances variances = {model->operand_variance * (squares + alike),
                                      model->walk_variance * (squares + square) +
                                          model->drift_variance * alike};
    return variances;
}
