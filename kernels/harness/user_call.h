/* What a user's implementation of an operation is given. A case that leaves vectors out cannot be
 * checked by itself, so its plan makes a second set of operands, for a witness: the same code,
 * asked for the vectors too. */
#pragma once

#include "kernels/ops/trial.h"

#define WITNESS_PREFIX "the call with vectors that checks it"

struct user_call {
    const struct test_case *test; /* NULL if there is no such call */
    const struct operand_view *operands;
    size_t n_operands;
};

struct user_calls {
    struct user_call tested, witness;
};

/* The trial is planned. All of it lasts as long as the trial does. */
struct user_calls user_calls_of(const struct trial *trial);
/* Without data if there is none of that name. */
struct tensor user_call_operand(const struct user_call *call, const char *name);
