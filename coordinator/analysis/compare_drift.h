/* Which of the results whose bits have changed have also become much more or less accurate. */
#pragma once

#include "coordinator/analysis/compare.h"

/* Turns some CHANGE_BITS into CHANGE_DRIFT or CHANGE_MORE_ACCURATE. */
int contrast_find_drift(struct source *source, struct arena *arena, struct contrast *contrast,
                        struct error *err);
