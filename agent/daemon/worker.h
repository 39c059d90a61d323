/* One device's work: the lease that it runs, and the one that waits behind it so that the device
 * never idles. A lease that the worker gives up goes back to the farm by not being reported. */
#pragma once

#include "agent/daemon/agent.h"

struct worker;

struct worker *worker_new(const struct agent *agent, const struct device *device);
/* Ends its runners. */
void worker_free(struct worker *worker);

/* Its device's UUID. */
const char *worker_device(const struct worker *worker);

/* Does all that it can. Returns whether the coordinator should hear a heartbeat at once. */
bool worker_step(struct worker *worker, int64_t now_ms);
void worker_wake(const struct worker *worker, struct wakeup *wakeup);

bool worker_wants_lease(const struct worker *worker);
bool worker_is_idle(const struct worker *worker);
/* Copies the lease. */
void worker_accept(struct worker *worker, const struct lease *lease);
/* Adds the blobs that its leases name to a set. */
void worker_list_blobs(const struct worker *worker, GHashTable *blobs);

/* Adds its leases, the running one first, and its device's state. */
void worker_report(const struct worker *worker, struct arena *arena,
                   struct heartbeat_request *heartbeat);
void worker_note_heartbeat(struct worker *worker, const struct heartbeat_reply *reply);
/* After a new inventory: gives up what was begun on a driver or a stack that is no more. */
void worker_note_host(struct worker *worker);
