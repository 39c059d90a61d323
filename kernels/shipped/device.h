/* What lets a kernel under test be written once, for NVRTC and for the C compiler.
 *
 * A kernel is a function of one block. It is a sequence of steps, each of which every thread takes
 * before any takes the next; on the CPU a step is a loop over the threads. What a thread keeps from
 * step to step is in a PER_THREAD variable. A PRIVATE_STEP need not be over everywhere before the
 * next begins. */
#pragma once

#define THREADS 256
#define LEAST_BLOCKS 2 /* that leave each other enough of a multiprocessor's registers */

/* NVRTC has no stdint.h. */
typedef long long index_t;

enum element { ELEMENT_F32, ELEMENT_F16, ELEMENT_BF16 };

#ifdef __CUDACC_RTC__

#define DEVICE static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1") /* which keeps compiling quick */
#define SHARED __shared__ __align__(16)
#define PER_THREAD(type, name) type name[1]
#define OWN(name) (&(name)[0])
#define PRIVATE_STEP(...) \
    do { \
        const int thread = threadIdx.x; \
        (void)thread; \
        __VA_ARGS__; \
    } while (0)
#define STEP(...) \
    do { \
        PRIVATE_STEP(__VA_ARGS__); \
        __syncthreads(); \
    } while (0)
#define KERNEL(name, args_type) \
    extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) name(const args_type args) \
    { \
        name##_block(&args, blockIdx.x); \
    }

#define INFINITY __int_as_float(0x7f800000)

DEVICE unsigned short f16_from_float(float x)
{
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

DEVICE float f16_to_float(unsigned short bits)
{
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

DEVICE unsigned short f16_fma(unsigned short a, unsigned short b, unsigned short c)
{
    unsigned short sum;
    asm("fma.rn.f16 %0, %1, %2, %3;" : "=h"(sum) : "h"(a), "h"(b), "h"(c));
    return sum;
}

#else

#include <math.h>

#include "kernels/portable/dtype.h"

#define DEVICE static inline __attribute__((unused))
#define UNROLLED _Pragma("GCC unroll 32")
#define ROLLED
#define SHARED
#define PER_THREAD(type, name) type name[THREADS]
#define OWN(name) (&(name)[thread])
#define STEP(...) \
    for (int thread = 0; thread < THREADS; thread++) \
    __VA_ARGS__
#define PRIVATE_STEP STEP
#define KERNEL(name, args_type) \
    static void name(const void *args, index_t block) \
    { \
        name##_block((const args_type *)args, block); \
    }

DEVICE unsigned short f16_from_float(float x)
{
    return (unsigned short)dtype_encode(DTYPE_F16, x);
}

DEVICE float f16_to_float(unsigned short bits)
{
    return minifloat_decode(DTYPE_F16, bits);
}

DEVICE unsigned short f16_fma(unsigned short a, unsigned short b, unsigned short c)
{
    double sum = (double)f16_to_float(a) * f16_to_float(b) + f16_to_float(c);
    return (unsigned short)dtype_encode(DTYPE_F16, sum);
}

#endif

union float_word {
    float value;
    unsigned bits;
};

/* No card before sm_80 converts to bf16, which is the upper half of a float. */
DEVICE unsigned short bf16_from_float(float x)
{
    const unsigned short quiet_nan = 0x7fff;
    const unsigned below_half = 0x7fff;
    union float_word word = {x};
    if (x != x) /* NOLINT(misc-redundant-expression): NVRTC and C share no isnan */
        return quiet_nan;
    return (unsigned short)((word.bits + below_half + (word.bits >> 16 & 1)) >> 16);
}

DEVICE float bf16_to_float(unsigned short bits)
{
    union float_word word;
    word.bits = (unsigned)bits << 16;
    return word.value;
}

/* These two are for the 16-bit types. */
DEVICE unsigned short narrow(enum element type, float x)
{
    return type == ELEMENT_F16 ? f16_from_float(x) : bf16_from_float(x);
}

DEVICE float widen(enum element type, unsigned short bits)
{
    return type == ELEMENT_F16 ? f16_to_float(bits) : bf16_to_float(bits);
}

DEVICE float element_round(enum element type, float x)
{
    return type == ELEMENT_F32 ? x : widen(type, narrow(type, x));
}

DEVICE float element_load(enum element type, const void *data, index_t index)
{
    if (type == ELEMENT_F32)
        return ((const float *)data)[index];
    return widen(type, ((const unsigned short *)data)[index]);
}

DEVICE void element_store(enum element type, void *data, index_t index, float x)
{
    if (type == ELEMENT_F32)
        ((float *)data)[index] = x;
    else
        ((unsigned short *)data)[index] = narrow(type, x);
}

/* Adds to an element that other blocks may be adding to. */
DEVICE void element_add(enum element type, void *data, index_t index, float x)
{
#ifdef __CUDACC_RTC__
    if (type == ELEMENT_F32) {
        atomicAdd((float *)data + index, x);
        return;
    }
    /* sm_60 swaps nothing narrower than a word. */
    unsigned *word = (unsigned *)data + index / 2;
    unsigned shift = index % 2 * 16, seen = *word, expected;
    do {
        expected = seen;
        unsigned sum = narrow(type, widen(type, (unsigned short)(expected >> shift)) + x);
        seen = atomicCAS(word, expected, (expected & ~(0xffffU << shift)) | sum << shift);
    } while (seen != expected);
#else
    element_store(type, data, index, element_load(type, data, index) + x);
#endif
}

DEVICE index_t index_min(index_t a, index_t b)
{
    return a < b ? a : b;
}
