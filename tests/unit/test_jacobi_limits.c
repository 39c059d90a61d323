/* The limits for Jacobi's method, which a CPU lacks. LAPACK's syevd stands in for it. */
#include <math.h>

#include "kernels/ops/solver/factoring.h"
#include "tests/support/check.h"
#include "tests/support/cpu_bench.h"

#define F32_DIGITS 24
#define TF32_DIGITS 11
#define USUAL_STRETCH 8 /* cuSOLVER's, which at this size is more than TF32 loses */

struct imitation {
    int input_digits;
    double stretch; /* of the squared lengths and of the values, in units of n u */
};

static int prepare(struct engine *engine, struct trial *trial, struct error *err)
{
    ((struct factorings *)trial->state)->tested.impl = SOLVER_LEGACY;
    return cpu_call_syevd.prepare(engine, trial, err);
}

static int launch(struct engine *engine, struct trial *trial, struct error *err)
{
    const struct imitation *imitation = trial->call->context;
    const struct factoring *call = &((struct factorings *)trial->state)->tested;
    float *a = call->a.data, *values = call->values.data;
    double stretch = 1 + imitation->stretch * call->n * dtype_unit(DTYPE_F32);
    for (int i = 0; i < call->n * call->n; i++)
        a[i] = (float)real_round_to(
            a[i], power_of_two(real_exponent(a[i]) + 1 - imitation->input_digits));
    int status = cpu_call_syevd.launch(engine, trial, err);
    for (int i = 0; i < call->n * call->n; i++)
        a[i] = (float)(a[i] * sqrt(stretch));
    for (int i = 0; i < call->n; i++)
        values[i] = (float)(values[i] * stretch);
    return status;
}

/* `start` is that of the reason for the failure, or "" for a pass. */
static void expect_reason(struct cpu_bench *bench, struct imitation imitation, const char *start)
{
    const struct call call = {prepare, launch, .context = &imitation};
    case_run(bench->window, "syevd impl=jacobi n=500", &call);
    const struct verdict *verdict = &window_slot(bench->window, 0)->trial.verdict;
    assert_int_equal(verdict->status, *start ? STATUS_FAIL : STATUS_PASS);
    check_that(g_str_has_prefix(verdict->reason, start), "%s\n", verdict->reason);
    window_clear(bench->window);
}

static void the_usual_stretch_passes(void **state)
{
    expect_reason(*state, (struct imitation){F32_DIGITS, USUAL_STRETCH}, "");
}

static void a_far_greater_stretch_fails(void **state)
{
    expect_reason(*state, (struct imitation){F32_DIGITS, 10 * USUAL_STRETCH}, "residual:");
}

static void tf32_cannot_hide_behind_the_stretch(void **state)
{
    expect_reason(*state, (struct imitation){TF32_DIGITS, USUAL_STRETCH}, "diagonalized:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_stretch_passes),
        cmocka_unit_test(a_far_greater_stretch_fails),
        cmocka_unit_test(tf32_cannot_hide_behind_the_stretch),
    };
    return cmocka_run_group_tests(tests, cpu_bench_open, cpu_bench_close);
}
