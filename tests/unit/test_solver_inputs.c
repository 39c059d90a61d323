/* The factorizations' generators make what they say, and never change. */
#include <math.h>

#include "kernels/cpu/cpu.h"
#include "kernels/ops/solver/audit.h"
#include "kernels/ops/solver/setup.h"
#include "kernels/portable/memory.h"
#include "kernels/portable/spectra.h"
#include "tests/support/check.h"
#include "tests/support/cpu_bench.h"

/* The state is good until the next run. */
static const struct audit *run(struct cpu_bench *bench, const char *key, const struct call *call)
{
    case_run(bench->window, key, call);
    return window_slot(bench->window, 0)->trial.state;
}

static double value_at(const struct audit *audit, int64_t index)
{
    return tensor_load(&audit->calls.tested.values, place_of(index, 0, 0)).re;
}

static void the_condition_number_is_the_chosen_one(void **state)
{
    const char *const keys[] = {"gesvd dtype=f64 input=conditioned cond=1e8 m=14 n=9",
                                "gesvd dtype=c128 input=conditioned cond=1e8 m=9 n=31",
                                "gesvd dtype=f64 input=conditioned cond=1e8 n=9",
                                "gesvd dtype=c128 input=conditioned cond=1e8 n=9"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const struct audit *audit = run(*state, keys[i], &cpu_call_gesvd);
        for (int j = 0; j < 9; j++)
            assert_true(fabs(value_at(audit, j) - pow(10, -j)) < 1e-14);
    }
}

static void a_long_spectrum_is_the_chosen_one(void **state)
{
    const int n = TRANSFORM_CHUNK + 45;
    g_autofree char *key = g_strdup_printf("syevd dtype=f64 input=conditioned n=%d", n);
    const struct audit *audit = run(*state, key, &cpu_call_syevd);
    for (int j = 0; j < n; j++) {
        double wanted = pow(1e-4, j / (n - 1.0)) * (j % 2 ? -1 : 1);
        assert_true(fabs(value_at(audit, j % 2 ? j / 2 : n - 1 - j / 2) - wanted) < 1e-13);
    }
}

static void clusters_are_tight_and_of_both_signs(void **state)
{
    const double wanted[] = {-1, -1, -0.01, -0.01, 0.01, 0.01, 1, 1};
    const struct audit *audit =
        run(*state, "syevd dtype=c128 input=clustered cond=100 n=8", &cpu_call_syevd);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        assert_true(fabs(value_at(audit, (int64_t)i) - wanted[i]) < 1e-14);
}

static void the_rank_is_the_chosen_one(void **state)
{
    const struct audit *audit =
        run(*state, "gesvd dtype=f64 input=lowrank rank=3 m=20 n=11", &cpu_call_gesvd);
    assert_true(value_at(audit, 2) > 1);
    assert_true(value_at(audit, 3) < 1e-13);
}

static void every_other_matrix_has_the_flaw(void **state)
{
    const struct audit *audit = run(*state, "potrf input=indefinite n=30 batch=6", &cpu_call_potrf);
    const int32_t *info = audit->calls.tested.info.data;
    for (int i = 0; i < 6; i++)
        assert_int_equal(info[i] > 0, i % 2 == 0);
}

static void the_generators_never_change(void **state)
{
    const char *const shapes[] = {"getrf dtype=c128 m=13 n=9", "getrf m=5 n=9",
                                  "potrf dtype=c64 n=9", "syevd dtype=f64 n=9"};
    const struct call *const calls[] = {&cpu_call_getrf, &cpu_call_getrf, &cpu_call_potrf,
                                        &cpu_call_syevd};
    struct tally tally = {0};
    for (size_t shape = 0; shape < G_N_ELEMENTS(shapes); shape++) {
        for (int pattern = 0; pattern < MATRIX_PATTERNS; pattern++) {
            g_autofree char *key = g_strdup_printf("%s batch=2 seed=%d input=%s", shapes[shape],
                                                   pattern, matrix_pattern_names[pattern]);
            struct tensor matrix = run(*state, key, calls[shape])->matrix;
            g_autofree struct number *room = g_new(struct number, extent_volume(matrix.extent));
            struct checksum_args args = {tensor_dense(room, matrix.dtype, matrix.extent)};
            kernel_copy.on_cpu(&(struct copy_args){args.tensor, matrix}, matrix.extent,
                               &(struct tally){0});
            kernel_checksum.on_cpu(&args, args.tensor.extent, &tally);
        }
    }
    assert_int_equal(tally.hash, 0x4cc003f5bbd11f5b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_condition_number_is_the_chosen_one),
        cmocka_unit_test(a_long_spectrum_is_the_chosen_one),
        cmocka_unit_test(clusters_are_tight_and_of_both_signs),
        cmocka_unit_test(the_rank_is_the_chosen_one),
        cmocka_unit_test(every_other_matrix_has_the_flaw),
        cmocka_unit_test(the_generators_never_change),
    };
    return cmocka_run_group_tests(tests, cpu_bench_open, cpu_bench_close);
}
