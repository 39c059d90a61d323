/* The environment variables that change a library's numerics or timing. They are the only ones that
 * a job may set. Those that name files or libraries are not among them: a job must not choose what
 * an agent loads or writes. */
#pragma once

#include "schema/base/error.h"
#include "schema/stack/host.h"

/* The back end whose libraries read the variable; BACKENDS for any other variable. */
enum backend variable_backend(const char *name);

static inline bool variable_matters(const char *name)
{
    return variable_backend(name) != BACKENDS;
}

/* Fails, with the nearest name, unless the variable matters. */
int variable_check_name(const char *name, struct error *err);
