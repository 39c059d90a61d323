/* Which of the stack's libraries a plugin is bound to. The runner loads the whole stack, so being
 * mapped says nothing; a library is bound if the plugin's data hold the address of one of its
 * functions, as the loader's tables and a kept result of dlsym do. */
#pragma once

#include "schema/stack/host.h"

struct bindings;

/* Whatever is loaded from now on, besides the stack, counts as the plugin. The stack is loaded, and
 * must outlive it. */
struct bindings *bindings_new(const struct stack *stack);
void bindings_free(struct bindings *bindings);

/* For a library that gpufarm has called on the plugin's behalf. */
void bindings_add(struct bindings *bindings, const char *library_name);
/* `whole` with `unbound` set. It is the same pointer for as long as nothing changes. */
const struct environment *bindings_mark(struct bindings *bindings, const struct environment *whole);
