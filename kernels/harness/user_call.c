#include "kernels/harness/user_call.h"

/* The first word of each asks for the vectors that a witness has room for. */
static const char *const job_params[] = {"jobz", "jobu", "jobvt"};

static const struct test_case *with_vectors(const struct test_case *test, struct arena *arena)
{
    struct test_case *witness = arena_copy(arena, test, 1, sizeof *test);
    for (size_t i = 0; i < G_N_ELEMENTS(job_params); i++) {
        int index = op_param_index(test->op, job_params[i], NULL);
        if (index >= 0)
            witness->values[index].i = 0;
    }
    return witness;
}

struct user_calls user_calls_of(const struct trial *trial)
{
    size_t count = 0, first_set = 1;
    struct operand_view *operands = trial_list_operands(trial, &count);
    while (first_set < count && strcmp(operands[first_set].name, operands[0].name) != 0)
        first_set++;
    if (first_set < count)
        return (struct user_calls){{trial->test, operands, first_set},
                                   {with_vectors(trial->test, trial->host->arena),
                                    operands + first_set, count - first_set}};
    /* A vector or a row-major matrix is not given as it lies in memory. A solver has neither. */
    for (size_t i = 0; i < count; i++)
        operands[i].tensor = trial_find_operand(trial, operands[i].name);
    return (struct user_calls){.tested = {trial->test, operands, count}};
}

struct tensor user_call_operand(const struct user_call *call, const char *name)
{
    for (size_t i = 0; i < call->n_operands; i++)
        if (strcmp(call->operands[i].name, name) == 0)
            return call->operands[i].tensor;
    return (struct tensor){0};
}
