/* A run's progress on standard error: a bar on a terminal, and now and then a line elsewhere. Each
 * reason that blocks jobs is printed when it first appears. */
#pragma once

#include "coordinator/cli/client.h"

struct progress;

struct progress *progress_new(struct client *client);
/* Also erases the bar. */
void progress_free(struct progress *progress);
DEFINE_SCOPED(struct progress, progress_free)

/* How long the caller should leave between updates. */
int64_t progress_interval_ms(const struct progress *progress);
void progress_update(struct progress *progress, const struct run_progress *run);
/* Erases the bar, so that something else can be printed. */
void progress_erase(struct progress *progress);
