/* Cases on the real CPU back end, with the system's OpenBLAS. */
#pragma once

#include "kernels/harness/window.h"

struct engine *cpu_bench_engine(void);

struct cpu_bench {
    struct engine *cpu;
    struct window *window;
};

/* For cmocka, with a struct cpu_bench as the state. */
int cpu_bench_open(void **state);
int cpu_bench_close(void **state);

void case_add(struct window *window, const char *key, const struct call *call);
/* Runs the case alone, in the window's first slot. The result is good until the next run. */
struct result case_run(struct window *window, const char *key, const struct call *call);
