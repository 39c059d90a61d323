/* Timing on the CPU, where work is over as soon as it has been queued. */
#include "kernels/harness/stopwatch.h"

#include <time.h>
#include <unistd.h>

#define LEAST_L2_BYTES (1L << 20) /* also for a host that does not say */
#define LINE_BYTES 64
/* For one core at 6 GHz, with a matrix unit and three loads of a line in each cycle. */
#define CORE_FLOPS_PER_US (6e3 * 2048)
#define CORE_BYTES_PER_US (6e3 * 3 * LINE_BYTES)

struct cpu_stopwatch {
    struct stopwatch base;
    volatile char *ballast;
    size_t ballast_bytes;
    struct timespec starts[MAX_TURN_LAUNCHES], stops[MAX_TURN_LAUNCHES];
};

static struct cpu_stopwatch *own(struct stopwatch *watch)
{
    return (struct cpu_stopwatch *)watch;
}

static int cpu_hold(struct stopwatch *watch, struct error *err)
{
    (void)watch;
    (void)err;
    return 0;
}

static int cpu_evict(struct stopwatch *watch, struct error *err)
{
    (void)err;
    for (size_t at = 0; at < own(watch)->ballast_bytes; at += LINE_BYTES)
        own(watch)->ballast[at]++;
    return 0;
}

static int cpu_start(struct stopwatch *watch, size_t lap, struct error *err)
{
    (void)err;
    return clock_gettime(CLOCK_MONOTONIC, &own(watch)->starts[lap]);
}

static int cpu_stop(struct stopwatch *watch, size_t lap, struct error *err)
{
    (void)err;
    return clock_gettime(CLOCK_MONOTONIC, &own(watch)->stops[lap]);
}

static bool cpu_release(struct stopwatch *watch)
{
    (void)watch;
    return false;
}

static int cpu_read(struct stopwatch *watch, size_t lap, double *time_us, struct error *err)
{
    (void)err;
    const double ns_per_us = 1e3;
    struct timespec start = own(watch)->starts[lap], stop = own(watch)->stops[lap];
    *time_us = (double)(stop.tv_sec - start.tv_sec) * G_USEC_PER_SEC +
               (double)(stop.tv_nsec - start.tv_nsec) / ns_per_us;
    return 0;
}

static struct sensors cpu_sense(struct stopwatch *watch, struct arena *arena)
{
    (void)watch;
    (void)arena;
    return (struct sensors){0};
}

static void cpu_close(struct stopwatch *watch)
{
    g_free((void *)own(watch)->ballast);
    g_free(watch);
}

struct stopwatch *cpu_stopwatch_open(void)
{
    static const struct stopwatch_functions functions = {
        .hold = cpu_hold,
        .evict = cpu_evict,
        .start = cpu_start,
        .stop = cpu_stop,
        .release = cpu_release,
        .read = cpu_read,
        .sense = cpu_sense,
        .close = cpu_close,
    };
    double cores = g_get_num_processors();
    long l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    struct cpu_stopwatch *watch = g_new0(struct cpu_stopwatch, 1);
    watch->base =
        (struct stopwatch){&functions, cores * CORE_FLOPS_PER_US, cores * CORE_BYTES_PER_US};
    watch->ballast_bytes = 2 * (size_t)MAX(l2_bytes, LEAST_L2_BYTES);
    watch->ballast = g_malloc0(watch->ballast_bytes);
    return &watch->base;
}
