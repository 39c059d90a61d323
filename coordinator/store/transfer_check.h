/* The views and the reports take apart the JSON in a row, so one damaged row of an export would
 * stop every query of the history that it entered. Copied rows are therefore read back first. */
#pragma once

#include "coordinator/store/store.h"

/* The highest ids before a copy. */
struct transfer_marks {
    int64_t run, result, test_case, environment;
};

struct transfer_marks transfer_marks_take(struct store *store);
/* Reads the rows past the marks. A failure does not spoil the store's transaction. */
int transfer_check(struct store *store, struct transfer_marks marks, struct error *err);
