#include "kernels/cpu/cpu.h"

#include <sys/mman.h>

#include "schema/base/text.h"

#define KEPT_BYTES ((size_t)512 << 20)
#define CORE_VARIABLE "OPENBLAS_CORETYPE"

struct cpu {
    struct engine engine;
    void *openblas;
    const char *other_core; /* whose kernels OpenBLAS took, if they are not those asked for */
};

/* Only the pages that are touched take memory, so a huge leading dimension costs little. */
static void *cpu_allocate(struct engine *engine, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, bytes > engine->kept_bytes ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    return memory;
}

static void cpu_release(struct engine *engine, void *memory, size_t bytes)
{
    (void)engine;
    munmap(memory, bytes);
}

static int cpu_copy(struct engine *engine, void *to, const void *from, size_t bytes,
                    struct error *err)
{
    (void)engine;
    (void)err;
    memcpy(to, from, bytes);
    return 0;
}

static int cpu_clear(struct engine *engine, void *memory, size_t bytes, struct error *err)
{
    (void)engine;
    (void)err;
    memset(memory, 0, bytes);
    return 0;
}

static int cpu_run(struct engine *engine, const struct task *const *tasks, size_t n_tasks,
                   struct error *err)
{
    (void)engine;
    (void)err;
    for (size_t i = 0; i < n_tasks; i++) {
        const struct task *task = tasks[i];
        struct tally unread = {0};
        struct tally *tally = task->meter.on_device ? task->meter.on_device : &unread;
        tally->nonce = task->nonce;
        task->kernel->on_cpu(task->args, task->extent, tally);
    }
    return 0;
}

/* Work on the CPU is over as soon as it has been queued. */
static int cpu_wait(struct engine *engine, struct error *err)
{
    (void)engine;
    (void)err;
    return 0;
}

static void cpu_close(struct engine *engine)
{
    g_free(engine);
}

/* OpenBLAS passes over a core type that it lacks in silence. A result would then vouch for kernels
 * that never ran. */
static const char *find_other_core(void *openblas)
{
    const char *wanted = g_getenv(CORE_VARIABLE);
    if (!openblas || text_empty(wanted))
        return NULL;
    const char *(*core_name)(void) =
        (const char *(*)(void))library_function(openblas, "openblas_get_corename");
    return core_name && g_ascii_strcasecmp(core_name(), wanted) != 0 ? core_name() : NULL;
}

struct engine *cpu_open(const struct stack *stack, struct error *err)
{
    static const struct engine_functions functions = {cpu_allocate, cpu_release, cpu_copy,
                                                      cpu_copy,     cpu_clear,   cpu_run,
                                                      cpu_run,      cpu_wait,    cpu_close};
#define CPU_CALL(name) &cpu_call_##name,
    static const struct call *const calls[] = {BUILTIN_OPS(CPU_CALL)};

    /* A Python environment may have no library, and the oracle needs none. */
    void *openblas = stack->n_libraries ? stack_open_library(stack, "openblas", err) : NULL;
    if (stack->n_libraries && !openblas)
        return NULL;
    struct cpu *cpu = g_new(struct cpu, 1);
    *cpu = (struct cpu){{&functions, calls, .window_jobs = 1, .kept_bytes = KEPT_BYTES,
                         .least_threads = 1, .maps_sparsely = true},
                        openblas,
                        find_other_core(openblas)};
    return &cpu->engine;
}

any_function cpu_routine(struct engine *engine, const char *name, enum dtype dtype,
                         struct error *err)
{
    const struct cpu *cpu = (struct cpu *)engine;
    if (cpu->other_core) {
        error_set(err, ERR_UNSUPPORTED,
                  "this OpenBLAS has no kernels for " CORE_VARIABLE "=%s, and would use %s's",
                  g_getenv(CORE_VARIABLE), cpu->other_core);
        return NULL;
    }
    char symbol[64] = {dtype_letter(dtype)};
    any_function routine = NULL;
    if (symbol[0] && cpu->openblas) {
        g_strlcat(symbol, name, sizeof symbol);
        g_strlcat(symbol, "_", sizeof symbol);
        routine = library_function(cpu->openblas, symbol);
    }
    if (!routine)
        error_set(err, ERR_UNSUPPORTED, "OpenBLAS has no %s for %s", name, dtype_names[dtype]);
    return routine;
}
