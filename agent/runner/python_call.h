/* A Python function as the call of a built-in operation. The harness makes the inputs and judges
 * the outputs as for any call; dense copies travel to the interpreter and back. */
#pragma once

#include "agent/runner/interpreter.h"
#include "kernels/ops/op.h"

struct python_call {
    struct interpreter *interpreter;
    int64_t limit_ms;
    /* A harness's call can only fail, so the caller takes a crash or a timeout from here. */
    enum status status;
    struct error cause;
    /* The function is called several times, and the harness is given the first call's outputs. */
    int64_t calls;    /* that gave outputs of their own */
    int64_t recalled; /* if not 0, it is not called again, and the harness is given that call's */
};

/* `state` must outlive the call. */
struct call python_call_of(struct python_call *state);
