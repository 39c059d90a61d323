/* Attention's reference for f32 operands. */
typedef double working;

#include "kernels/portable/attention_kernels.h"

ATTENTION_KERNELS(doubles)
