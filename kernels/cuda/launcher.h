/* Runs the oracle's kernels on the GPU, from the PTX that the build embeds. */
#pragma once

#include "kernels/harness/engine.h"

/* The `run` of the CUDA engine: one launch for all the tasks. */
int launcher_run(struct engine *engine, const struct task *const *tasks, size_t n_tasks,
                 struct error *err);
/* Its `stage`: one copy then takes the tasks of many launches to the card. */
int launcher_stage(struct engine *engine, const struct task *const *tasks, size_t n_tasks,
                   struct error *err);
/* The card has finished everything, so the memory that held its tasks, which the processor still
 * has in its cache, can be used again. */
void launcher_note_idle(struct engine *engine);
