/* A user's shared library, written against kernels/include/gpufarm.h. */
#pragma once

#include "kernels/ops/op.h"
#include "schema/stack/host.h"
#include "schema/wire/offering.h"

struct user_library;

/* Loads and checks it; `path` is absolute, and its last part is the code's name. The failure is an
 * ERR_UNSUPPORTED if the fault lies with a library that it needs from this machine. */
struct user_library *user_library_open(const char *path, struct error *err);
/* For code in another process: this one call stands for every built-in operation. */
struct user_library *user_library_of_call(struct call call);
/* Whether its code runs in this process, and so on the engine's stream. */
bool user_library_is_loaded(const struct user_library *library);
/* The code itself stays loaded. */
/* Whether any of its calls has handed source to the stack's NVRTC. */
bool user_library_has_compiled(const struct user_library *library);
void user_library_close(struct user_library *library);
DEFINE_SCOPED(struct user_library, user_library_close)

const struct offering *user_library_offering(const struct user_library *library);
/* The built-in operations, and its own. */
const struct catalog *user_library_catalog(const struct user_library *library);
/* Its implementation for the operation, one for this device if there is a choice; or NULL. */
const struct call *user_library_call(const struct user_library *library, const struct op_spec *op,
                                     enum backend backend);
