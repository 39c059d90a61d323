/* Defines attention's kernels for one type of the values. The file that includes this first defines
 * that type as `working`, and then uses ATTENTION_KERNELS with the suffix of their names. */
#pragma once

#define BLOCKS_FOR_ONE_LOOP 4
#include "kernels/portable/attention_softmax.h"

#define SOFTMAX_KERNEL(name) \
    struct name##_args { \
        struct attention_softmax_args of_rows; \
    }; \
    PORTABLE void name##_at(const struct name##_args *args, struct place at, struct tally *tally) \
    { \
        (void)tally; \
        softmax_at(&args->of_rows, at); \
    } \
    PORTABLE_KERNEL(name, KERNEL_HEAVY)

#ifdef __CUDA__
#include "kernels/portable/attention_tiles_gpu.cuh"

#define ATTENTION_KERNELS(type) \
    SOFTMAX_KERNEL(attention_softmax_##type) \
    ATTENTION_TILE_KERNELS(type, plain_multiplier)
#else
#include "kernels/portable/attention_tiles_cpu.h"

#define ATTENTION_KERNELS(type) \
    SOFTMAX_KERNEL(attention_softmax_##type) \
    ATTENTION_TILE_KERNEL(scores, type) \
    ATTENTION_TILE_KERNEL(sums, type) \
    ATTENTION_TILE_KERNEL(gradient, type) \
    const struct attention_kernels attention_in_##type = { \
        &kernel_attention_scores_##type, &kernel_attention_softmax_##type, \
        &kernel_attention_sums_##type, &kernel_attention_gradient_##type};
#endif
