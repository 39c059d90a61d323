/* Following runs, cancelling them, and the state of the whole farm. */
#include "coordinator/server/coordinator.h"

#include <inttypes.h>

#include "schema/base/clock.h"

#define MAX_WATCHES 4096 /* held; any more are answered at once */

struct watch {
    struct caller caller;
    int64_t run;
    int64_t due_ms;
};

GArray *watches_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct watch));
}

static int reply_progress(struct coordinator *coordinator, const struct caller *caller, int64_t run,
                          struct error *err)
{
    const struct run_plan *plan = sched_run(coordinator->sched, run);
    if (plan && *plan->session && journal_check_private(coordinator, err) < 0)
        return -1;
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct run_progress progress;
    if (!sched_progress(coordinator->sched, run, arena, &progress) &&
        store_run_progress(coordinator->store, run, arena, &progress, err) < 0)
        return -1;
    if (coordinator->problem && progress.state < RUN_FINISHED) {
        progress.n_blocked = 1;
        progress.blocked = (const char **)&coordinator->problem;
    }
    return reply(coordinator, caller, &progress);
}

int handle_watch(struct coordinator *coordinator, const struct call *call, struct error *err)
{
    const struct watch_request *request = call->body;
    if (coordinator->watches->len >= MAX_WATCHES)
        return reply_progress(coordinator, &call->caller, request->run, err);
    struct watch watch = {call->caller, request->run,
                          coordinator->now_ms + CLAMP(request->hold_ms, 0, HEARTBEAT_MS)};
    g_array_append_val(coordinator->watches, watch);
    return 0;
}

void watches_answer(struct coordinator *coordinator)
{
    for (guint i = coordinator->watches->len; i-- > 0;) {
        const struct watch *watch = &g_array_index(coordinator->watches, struct watch, i);
        if (coordinator->now_ms < watch->due_ms && sched_run(coordinator->sched, watch->run))
            continue;
        struct error err;
        if (reply_progress(coordinator, &watch->caller, watch->run, &err) < 0)
            reply_failure(coordinator, &watch->caller, &err);
        g_array_remove_index_fast(coordinator->watches, i);
    }
}

int handle_cancel(struct coordinator *coordinator, const struct call *call, struct error *err)
{
    int64_t run = ((const struct run_request *)call->body)->run;
    const struct run_plan *plan = sched_run(coordinator->sched, run);
    if (plan && call->admission && strcmp(plan->submitted_by, call->caller.name) != 0)
        return fail(err, ERR_REFUSED, "run %" PRId64 " is %s's, and users cancel only their own",
                    run, plan->submitted_by);
    sched_cancel(coordinator->sched, run);
    return reply_progress(coordinator, &call->caller, run, err);
}

int handle_status(struct coordinator *coordinator, const struct call *call,
                  G_GNUC_UNUSED struct error *err)
{
    struct status_reply status;
    sched_status(coordinator->sched, clock_wall_ms() - clock_steady_ms(), call->arena, &status);
    status.problem = coordinator->problem;
    return reply(coordinator, &call->caller, &status);
}
