#include "tests/support/cpu_bench.h"

#include "kernels/cpu/cpu.h"
#include "kernels/suites/catalog.h"
#include "tests/support/check.h"

struct engine *cpu_bench_engine(void)
{
    static struct library openblas = {.name = "openblas", .path = "libopenblas.so.0"};
    static const struct stack stack = {.name = "test", .libraries = &openblas, .n_libraries = 1};
    g_setenv("OPENBLAS_NUM_THREADS", "1", TRUE);
    struct error err;
    struct engine *cpu = cpu_open(&stack, &err);
    check_that(cpu, "%s\n", err.text);
    return cpu;
}

int cpu_bench_open(void **state)
{
    struct error err;
    struct cpu_bench *bench = *state = g_new(struct cpu_bench, 1);
    bench->cpu = cpu_bench_engine();
    bench->window = window_new(bench->cpu, &err);
    check_that(bench->window, "%s\n", err.text);
    return 0;
}

int cpu_bench_close(void **state)
{
    struct cpu_bench *bench = *state;
    window_free(bench->window);
    bench->cpu->functions->close(bench->cpu);
    g_free(bench);
    return 0;
}

void case_add(struct window *window, const char *key, const struct call *call)
{
    struct test_case test;
    struct error err;
    assert_succeeds(case_parse(builtin_catalog(), key, window_arena(window), &test, &err), err);
    assert_true(window_add(window, &test, call));
}

struct result case_run(struct window *window, const char *key, const struct call *call)
{
    window_clear(window);
    case_add(window, key, call);
    window_run(window);
    return window_result(window, 0, 0);
}
