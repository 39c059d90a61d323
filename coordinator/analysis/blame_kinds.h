/* What a sample of a run's failing cases has missed. Two cases are of one kind if they have one
 * operation, and fail in the same ways in the same environments, with the same failures new. */
#pragma once

#include "coordinator/report/query.h"

/* Appends one case (an int64_t) of each kind that has none in `taken`. `old` is as old_failures
 * gives it, and `taken` is a set of the same sort. */
int blame_missed_kinds(struct source *source, int64_t run, GHashTable *old, GHashTable *taken,
                       GArray *cases, struct error *err);
