/* The same, with the H100's wider product of doubles. */
#define FOR_SM90
#include "kernels/portable/attention_doubles.sm80.cu"
