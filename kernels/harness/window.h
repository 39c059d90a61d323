/* Trials that run together. Their inputs are made by a few launches that serve them all, then the
 * calls under test are queued back to back, then a few more launches check them all, and only then
 * does the host wait. */
#pragma once

#include "kernels/harness/engine.h"

#define MAX_WINDOW_TRIALS 256

struct slot {
    struct test_case test;
    const struct call *call;
    struct trial trial;
    bool damaged;
};

struct window;
struct stopwatch;

struct window *window_new(struct engine *engine, struct error *err);
void window_free(struct window *window);

/* Memory that lasts until window_clear. */
struct arena *window_arena(struct window *window);
size_t window_size(const struct window *window);
struct slot *window_slot(struct window *window, size_t position);

/* Before window_add: moves the operands and the workspace to places that `seed` chooses. */
void window_scatter(struct window *window, uint64_t seed);
/* Plans a case and prepares its call. Returns false, and adds nothing, if it finds no room beside
 * the others. */
bool window_add(struct window *window, const struct test_case *test, const struct call *call);
/* Queues all the work of the trials added since the last launch, and does not wait: the device
 * checks them while the host adds more. Returns false if the engine is lost. */
bool window_launch(struct window *window);
/* Runs the trials, and leaves each with its verdict. If the engine is lost, every trial that was
 * running is `damaged`. */
void window_run(struct window *window);
/* The same, waiting for the whole device between the calls and their checks. */
void window_run_settled(struct window *window);
/* The same, with the stream held from before the inputs are made until all is queued. Returns
 * whether it was held to the end, which it is not if a call waits for it. */
bool window_run_held(struct window *window, struct stopwatch *watch);
struct result window_result(const struct window *window, size_t position, int64_t job);
void window_clear(struct window *window);

/* The two ends of window_run, for a caller that launches the calls itself. Each returns false if
 * the engine is lost, and the trials are then `damaged`. */
bool window_make_inputs(struct window *window);
bool window_wait(struct window *window);

/* Queues the tasks of one phase, for every trial that has neither stopped nor been launched.
 * Queueing PHASE_BEFORE again makes the inputs again. */
int window_queue(struct window *window, enum phase phase, struct error *err);
