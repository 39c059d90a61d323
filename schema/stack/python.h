/* Python environments as stacks. */
#pragma once

#include "schema/stack/host.h"

/* The interpreter of the virtual or conda environment in `folder`, or NULL. */
const char *python_of_folder(const char *folder, struct arena *arena);
/* The stack's own interpreter; or, as for a NULL stack, the first python3 on PATH. Links are not
 * resolved, since a virtual environment is known by the link's place. NULL if there is none. */
const char *python_of_stack(const struct stack *stack, struct arena *arena, struct error *err);

/* Whether Python code runs on this stack with whatever libraries its packages bring. On any other,
 * the stack's libraries are swapped in. */
bool python_keeps_own_libraries(const struct stack *stack);
/* Whether Python code can run on the device whatever the state of the stack of this name: `system`
 * then means only the active interpreter. */
bool python_needs_no_stack(const char *name, const struct device *device);
/* Whether it is an environment with no library for its back end, of use to nothing but Python. */
bool python_is_all_of(const struct stack *stack);
/* Fails because the stack of this name is such an environment, and the work is not Python. */
int python_fail_no_library(const char *name, struct error *err);
