/* The products of attention_floats.c, on tensor cores. */
typedef float working;

#include "kernels/portable/attention_tensor.cuh"

ATTENTION_TILE_KERNELS(floats, tensor_multiplier)
