/* The products of attention_doubles.c, on tensor cores. */
typedef double working;

#include "kernels/portable/attention_tensor.cuh"

ATTENTION_TILE_KERNELS(doubles, tensor_multiplier)
