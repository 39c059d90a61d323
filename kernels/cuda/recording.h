/* Learns what a call would queue on a stream, without running it. */
#pragma once

#include "kernels/cuda/driver.h"
#include "kernels/harness/stopwatch.h"

/* Returns whether the stream now only records. */
bool recording_begin(const struct cuda_driver *driver, CUstream stream);
struct recording recording_end(const struct cuda_driver *driver, CUstream stream);
