/* What a back end gives for timing the work on its engine's stream. */
#pragma once

#include "kernels/harness/engine.h"

/* One for each launch of a turn, and one for the empty kernel beside it. */
#define STOPWATCH_LAPS (2 * (size_t)MAX_TURN_LAUNCHES)

/* What a call queued on a stream that only records. It is all 0 if the call cannot be recorded. */
struct recording {
    int64_t kernels;
    bool left_a_fork; /* it forked work from the stream, and did not join it again */
};

struct stopwatch;

/* A lap is the work that is queued between its `start` and its `stop`. */
struct stopwatch_functions {
    /* Keeps the stream from starting on later work until `release`, or for a few milliseconds. */
    int (*hold)(struct stopwatch *watch, struct error *err);
    /* Queues work that leaves none of the operands in the L2 cache. */
    int (*evict)(struct stopwatch *watch, struct error *err);
    int (*start)(struct stopwatch *watch, size_t lap, struct error *err);
    int (*stop)(struct stopwatch *watch, size_t lap, struct error *err);
    /* Lets the stream go, and returns whether it was still being held. */
    bool (*release)(struct stopwatch *watch);
    /* Once the engine has been waited for. */
    int (*read)(struct stopwatch *watch, size_t lap, double *time_us, struct error *err);
    /* These two are NULL where a launch costs nothing. The first queues kernels that do nothing.
     * The second records the trial's call without running it, and gives 0 if it cannot. */
    int (*blank)(struct stopwatch *watch, int64_t kernels, struct error *err);
    int64_t (*count_kernels)(struct stopwatch *watch, struct trial *trial);
    struct sensors (*sense)(struct stopwatch *watch, struct arena *arena);
    void (*close)(struct stopwatch *watch);
};

/* The first member of each back end's own struct. */
struct stopwatch {
    const struct stopwatch_functions *functions;
    /* More than the device can do in any precision, and from any cache. */
    double most_flops_per_us, most_bytes_per_us;
};

struct stopwatch *cpu_stopwatch_open(void);
struct stopwatch *cuda_stopwatch_open(struct engine *engine, const char *uuid, struct error *err);
