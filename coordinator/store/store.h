/* The one connection that writes a history.
 *
 * Writes return nothing. The first opens a transaction, a failed one spoils it, and store_commit
 * tells how they all went. So nobody may be told of a write before the next commit has succeeded.
 * Reads see the writes that are not yet committed. */
#pragma once

#include "schema/base/record.h"

#define HISTORY_FILE "history.db"

struct store;

/* Creates the history or brings it up to date, and refuses one from a newer release. WAL needs
 * memory that is shared between processes, which a network file system cannot give. */
struct store *store_open(const char *path, bool use_wal, struct error *err);
/* Drops what is not committed. */
void store_close(struct store *store);
DEFINE_SCOPED(struct store, store_close)

/* The writes are on the disk when this succeeds, and all undone when it fails. */
int store_commit(struct store *store, struct error *err);
/* Whether all that has been read or written so far is known to be on the disk. */
bool store_is_settled(const struct store *store);
/* After a failed commit: whether there is room again for a useful amount of work. */
int store_probe(struct store *store, struct error *err);

/* Copies the write-ahead log into the database once it is long enough. Call it after a commit. */
void store_checkpoint_if_due(struct store *store);
/* Whether readers have kept the write-ahead log from being reused until it is too long. */
bool store_wal_is_long(const struct store *store);
/* Empties the log if no reader is in the way. It never waits; call it between transactions. */
void store_trim_wal(struct store *store);
