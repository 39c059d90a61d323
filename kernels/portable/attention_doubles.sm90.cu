#define FOR_SM90
#include "kernels/portable/attention_doubles.sm80.cu"
