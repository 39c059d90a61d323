/* From a submitted matrix to targets and jobs. A run stores its matrix, not its jobs: job
 * `position * grid_size + index` is case `index` on the target at `position`. */
#pragma once

#include "coordinator/sched/jobset.h"
#include "schema/case/grid.h"
#include "schema/stack/spec.h"
#include "schema/wire/farm.h"

#define MAX_TARGETS 4096 /* in one run */
#define MAX_TIMED_CASES 200000

/* The devices that may run a target's jobs. An empty text leaves that property open. */
struct placement {
    const char *selector; /* as the matrix gives it */
    const char *backend;  /* open while no known device matches the selector */
    const char *model, *driver;
    const char *host, *uuid;
};

struct target_plan {
    int64_t id; /* in the history */
    struct target_summary summary;
    struct placement placement;
};

extern const struct type placement_type, target_plan_type;

struct run_plan {
    struct arena *arena; /* holds what the plan points to, but for `grid` and `open` */
    int64_t id;
    const char *uuid;
    const char *kind; /* RUN_KIND_SUBMITTED, or what the coordinator made the run for */
    const char *submitted_by;
    const char *session;  /* of the private agent that alone serves it, or empty */
    int64_t submitted_ms; /* wall time */
    enum run_state state;
    struct matrix *matrix;
    struct grid *grid;
    struct target_plan *targets;
    size_t n_targets;
    struct jobset *open; /* the jobs that have no result */
    int64_t failed;
    int64_t stuck_ms; /* for how long no device could start what is left, in whole minutes */
};

#define RUN_KIND_SUBMITTED "submitted"
#define RUN_KIND_BISECT "bisect"
#define RUN_KIND_SHRINK "shrink"

/* Copies and checks the matrix. The catalog must outlive the plan. */
struct run_plan *run_plan_new(const struct matrix *matrix, const struct catalog *catalog,
                              struct error *err);
void run_plan_free(struct run_plan *plan);
DEFINE_SCOPED(struct run_plan, run_plan_free)

/* Crosses the matrix's devices, stacks and variables, given what these hosts have. It does not
 * look at cases, so it is quick. */
int run_plan_targets(struct run_plan *plan, const struct host *const *hosts, size_t n_hosts,
                     struct error *err);
/* Finds each target's jobs. It looks at every case and at nothing outside the plan, so it belongs
 * on another thread. */
int run_plan_select(struct run_plan *plan, struct error *err);

/* One past the last job index. */
int64_t run_plan_capacity(const struct run_plan *plan);
int64_t run_plan_jobs(const struct run_plan *plan);
/* Returns the block that the job's case comes from. */
const struct block *run_plan_case(const struct run_plan *plan, int64_t job, struct test_case *test);
struct job plan_job(int64_t index, const struct block *block, const struct test_case *test,
                    struct arena *arena);

/* Whether the device is of the target's kind; stack_fit says whether it can run the stack. */
bool target_plan_matches(const struct target_plan *target, const struct host *host,
                         const struct device *device);
/* A line for run_progress.blocked. */
const char *target_plan_blocked_line(const struct target_plan *target, const char *reason,
                                     struct arena *arena);
