/* A user's code may never use the library that a bisection swaps, as when it links its own. */
#pragma once

#include "coordinator/analysis/bisection.h"

/* Why the evidence, one for each candidate, says nothing about the releases; or NULL. */
const char *bisection_blindness(const struct bisection *bisection, const struct evidence *evidence,
                                const struct search_step *next, struct arena *arena);
