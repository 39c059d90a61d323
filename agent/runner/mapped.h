/* The environment that this process really runs in, from the files that it has mapped. */
#pragma once

#include "schema/stack/files.h"
#include "schema/wire/runner.h"

struct mapped;

/* Starts to hash the stack's libraries on other threads. Call it first, before stack_load, so that
 * the hashing overlaps the start of CUDA. Hashes are cached in the setup's folder, if it has one.
 * `stack` is what this process will load. It and `setup` must outlive the result. */
struct mapped *mapped_new(const struct runner_setup *setup, const struct stack *stack,
                          int64_t oracle);
void mapped_free(struct mapped *mapped);
DEFINE_SCOPED(struct mapped, mapped_free)

/* Call it once the stack is loaded and after each batch; when nothing was loaded since the last
 * call it costs one stat for each library. It returns the same pointer for as long as nothing has
 * changed, and each is good until mapped_free. It returns NULL when a library of the stack's kinds
 * comes from outside the stack, or was replaced on disk; that batch's results are then errors. */
const struct environment *mapped_environment(struct mapped *mapped, struct error *err);
