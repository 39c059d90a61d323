/* Slows the start of every kernel, on whatever stream. A second context keeps the card busy, so the
 * engine's own context waits for its time slice, some milliseconds, after each time that it has
 * been idle. Copies to the host do not wait, and so see what such a kernel has yet to write. */
#pragma once

#include "kernels/harness/engine.h"

/* Returns false, and slows nothing, if the card has no room for a second context. */
bool stall_begin(struct engine *engine);
/* Only after stall_begin has returned true. */
void stall_end(struct engine *engine);
