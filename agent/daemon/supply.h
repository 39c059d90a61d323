/* Brings the blobs that leases name into the agent's home, one chunk at a time, between the
 * daemon's other messages, and removes those that were used longest ago. */
#pragma once

#include "agent/daemon/spool.h"
#include "schema/wire/transfer.h"

struct supply;

struct supply *supply_new(const struct home *home, struct spool *spool);
void supply_free(struct supply *supply);
DEFINE_SCOPED(struct supply, supply_free)

/* Whether the lease can begin; if not, a blob that it lacks is on its way. A blob that cannot be
 * had does not hold it up: its jobs end as errors, which the farm tries on another host. */
bool supply_is_ready(struct supply *supply, const struct lease *lease, int64_t now_ms);

/* The request that is due, to be sent under `message_id`; or NULL. */
const struct blob_request *supply_ask(struct supply *supply, int64_t message_id, int64_t now_ms);
/* Returns whether the reply was to that request. */
bool supply_take(struct supply *supply, const struct message *reply, int64_t now_ms);

/* A set of hashes. */
GHashTable *blob_set_new(void);
void blob_set_add_lease(GHashTable *blobs, const struct lease *lease);

bool supply_trim_is_due(const struct supply *supply, int64_t now_ms);
/* Brings the fetched blobs within the budget, as far as those `in_use` allow. */
void supply_trim(struct supply *supply, int64_t budget_bytes, GHashTable *in_use, int64_t now_ms);
