/* What the home's owner does to the fleet and to the history. */
#include "coordinator/server/coordinator.h"

#include "coordinator/store/blobs.h"
#include "coordinator/store/prune.h"
#include "coordinator/store/transfer.h"
#include "schema/base/clock.h"
#include "schema/base/log.h"

#define FRESH_BLOB_MS 3600000 /* the run that names a younger one may be yet to come */

static const char *host_named(const struct call *call)
{
    return ((const struct host_request *)call->body)->host;
}

static int confirm(struct coordinator *coordinator, const struct call *call, const char *deed)
{
    log_line("%s %s", deed, host_named(call));
    return reply(coordinator, &call->caller, NULL);
}

int handle_drain(struct coordinator *coordinator, const struct call *call, struct error *err)
{
    if (sched_drain(coordinator->sched, host_named(call), err) < 0)
        return -1;
    return confirm(coordinator, call, "drained");
}

int handle_resume(struct coordinator *coordinator, const struct call *call, struct error *err)
{
    if (sched_resume(coordinator->sched, host_named(call), clock_wall_ms(), err) < 0)
        return -1;
    return confirm(coordinator, call, "resumed");
}

int handle_retire(struct coordinator *coordinator, const struct call *call, struct error *err)
{
    if (sched_retire(coordinator->sched, host_named(call), err) < 0)
        return -1;
    return confirm(coordinator, call, "retired");
}

int handle_prune(struct coordinator *coordinator, const struct call *call,
                 G_GNUC_UNUSED struct error *err)
{
    const struct prune_request *request = call->body;
    struct chore_reply step = store_prune_step(coordinator->store, request->before_ms);
    if (step.done) {
        int64_t before_ms = MIN(request->before_ms, clock_wall_ms() - FRESH_BLOB_MS);
        coordinator->blobs_due_before_ms = MAX(coordinator->blobs_due_before_ms, before_ms);
    }
    return reply(coordinator, &call->caller, &step);
}

void blobs_prune_if_due(struct coordinator *coordinator)
{
    /* A submission on its way names blobs that no row does yet. */
    if (!coordinator->blobs_due_before_ms || coordinator->submissions->len > 0)
        return;
    struct error cause;
    if (store_prune_blobs(coordinator->store, coordinator->home, coordinator->blobs_due_before_ms,
                          &cause) < 0)
        log_line("cannot prune users' files: %s", cause.text);
    coordinator->blobs_due_before_ms = 0;
}

int handle_import(struct coordinator *coordinator, const struct call *call, struct error *err)
{
    const struct import_request *request = call->body;
    SCOPED(transfer_close) struct transfer *transfer = transfer_open(request->path, err);
    struct chore_reply step;
    if (!transfer || transfer_step(transfer, coordinator->store, NULL, &step, err) < 0)
        return -1;
    if (step.done)
        verdicts_find_missing(coordinator);
    return reply(coordinator, &call->caller, &step);
}
