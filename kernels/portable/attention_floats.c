/* Attention's reference for 16-bit operands. */
typedef float working;

#include "kernels/portable/attention_kernels.h"

ATTENTION_KERNELS(floats)
