/* A back end, opened on one device with one stack. All its work goes through one ordered stream. */
#pragma once

#include "kernels/ops/trial.h"
#include "schema/stack/host.h"

struct engine_functions {
    void *(*allocate)(struct engine *engine, size_t bytes); /* NULL if there is no room */
    void (*release)(struct engine *engine, void *memory, size_t bytes);
    /* When these return, the host's side of the copy is over. */
    int (*upload)(struct engine *engine, void *to, const void *from, size_t bytes,
                  struct error *err);
    int (*download)(struct engine *engine, void *to, const void *from, size_t bytes,
                    struct error *err);
    int (*clear)(struct engine *engine, void *memory, size_t bytes, struct error *err);
    /* Queues tasks that have one kernel, and do not depend on each other. */
    int (*run)(struct engine *engine, const struct task *const *tasks, size_t n_tasks,
               struct error *err);
    /* The same, but the tasks may be held back until the next `run`, which must follow. */
    int (*stage)(struct engine *engine, const struct task *const *tasks, size_t n_tasks,
                 struct error *err);
    /* Waits for the stream. After a failure the engine is lost: ERR_REFUSED says that the work
     * killed it, and ERR_HOST that the card did. */
    int (*wait)(struct engine *engine, struct error *err);
    void (*close)(struct engine *engine);
};

/* The first member of each back end's own struct. */
struct engine {
    const struct engine_functions *functions;
    const struct call *const *calls;           /* in the order of BUILTIN_OPS */
    size_t window_jobs;                        /* how many jobs are worth queueing before a wait */
    size_t kept_bytes;                         /* of memory that is worth keeping between jobs */
    int64_t least_threads;                     /* see struct trial_host */
    uint64_t placement;                        /* random bits in a timed turn, and otherwise 0 */
    bool maps_sparsely;                        /* memory that is never touched costs nothing */
    const struct plugin_device *plugin_device; /* NULL on the CPU */
};

/* Opens the stack's library of this name; ERR_UNSUPPORTED if the stack has none. */
void *stack_open_library(const struct stack *stack, const char *name, struct error *err);

/* A scalar argument, in the dtype that a library takes it in. */
union scalar {
    uint16_t as_16_bits[2];
    uint32_t as_32_bits[2];
    _Alignas(16) uint64_t as_64_bits[2];
};

union scalar scalar_encode(enum dtype dtype, struct number value);

/* BLAS's 's', 'd', 'c' or 'z'; 0 for another dtype. */
char dtype_letter(enum dtype dtype);
