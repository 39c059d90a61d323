/* The public header and its adapter, with an implementation of gemm. */
#include "kernels/harness/plugin.h"

#include "tests/support/check.h"
#include "tests/support/cpu_bench.h"

#define WORKSPACE_BYTES 40
#define CASE "gemm m=3 n=5 k=7 batch=2 lda=11 transb=t alpha=0.5"

static void expect(void **state, struct gpufarm_impl impl, enum status status, const char *reason)
{
    struct window *window = ((struct cpu_bench *)*state)->window;
    struct call call = PLUGIN_CALL(&impl);
    struct result result = case_run(window, CASE, &call);
    assert_contains(result.reason, reason);
    assert_string_equal(status_names[result.status], status_names[status]);
    window_clear(window);
}

static struct gpufarm_impl gemm_by(int (*run)(struct gpufarm_call *))
{
    return (struct gpufarm_impl){GPUFARM_ABI, "gemm", GPUFARM_CPU, .run = run};
}

static float *at(struct gpufarm_tensor tensor, int64_t batch, int64_t i, int64_t j)
{
    return (float *)tensor.data + batch * tensor.batch_stride + i * tensor.row_stride +
           j * tensor.col_stride;
}

static int multiply(struct gpufarm_call *call)
{
    struct gpufarm_tensor a = gpufarm_operand(call, "a"), b = gpufarm_operand(call, "b");
    struct gpufarm_tensor c = gpufarm_operand(call, "c");
    assert_int_equal(a.dtype, GPUFARM_F32);
    assert_int_equal(gpufarm_int(call, "k"), a.cols);
    assert_string_equal(gpufarm_text(call, "transb"), "t");
    assert_null(gpufarm_operand(call, "bias").data);
    for (int64_t i = 0; i < c.batch * c.rows * c.cols; i++) {
        int64_t row = i % c.rows, col = i / c.rows % c.cols, batch = i / c.rows / c.cols;
        float sum = 0;
        for (int64_t term = 0; term < a.cols; term++)
            sum += *at(a, batch, row, term) * *at(b, batch, col, term);
        *at(c, batch, row, col) = sum * (float)gpufarm_real(call, "alpha");
    }
    return 0;
}

static int do_nothing(struct gpufarm_call *call)
{
    (void)call;
    return 0;
}

static void outputs_are_judged(void **state)
{
    expect(state, gemm_by(multiply), STATUS_PASS, "");
    expect(state, gemm_by(do_nothing), STATUS_FAIL, "c: 30 of 30 elements were never written");
}

static int decline(struct gpufarm_call *call)
{
    gpufarm_unsupported(call, "not\ntoday");
    return gpufarm_fail(call, "this comes too late");
}

static int return_status(struct gpufarm_call *call)
{
    return multiply(call) + 700;
}

static int misspell(struct gpufarm_call *call)
{
    gpufarm_real(call, "alhpa");
    return multiply(call);
}

static int mistype(struct gpufarm_call *call)
{
    gpufarm_int(call, "alpha");
    return multiply(call);
}

static int use_cuda(struct gpufarm_call *call)
{
    struct gpufarm_module *module = gpufarm_compile(call, &(struct gpufarm_source){.text = ""});
    return gpufarm_launch(call, module, "kernel", (struct gpufarm_grid){.blocks = {1}}, NULL);
}

static void the_first_trouble_decides(void **state)
{
    expect(state, gemm_by(decline), STATUS_UNSUPPORTED, "not today");
    expect(state, gemm_by(return_status), STATUS_FAIL, "returned 700");
    expect(state, gemm_by(misspell), STATUS_FAIL, "did you mean \"alpha\"");
    expect(state, gemm_by(mistype), STATUS_FAIL, "alpha has another type");
    expect(state, gemm_by(use_cuda), STATUS_UNSUPPORTED, "cannot run on the CPU");
}

static void an_unfit_implementation_is_not_run(void **state)
{
    struct gpufarm_impl newer = gemm_by(multiply), other = newer, for_gpu = newer;
    newer.abi++;
    other.op = "attention";
    for_gpu.devices = GPUFARM_CUDA;
    expect(state, newer, STATUS_ERROR, "ABI");
    expect(state, other, STATUS_ERROR, "no `run` for gemm");
    expect(state, for_gpu, STATUS_UNSUPPORTED, "does not run on the CPU");
}

static int ask_for_workspace(struct gpufarm_call *call)
{
    call->workspace_bytes = WORKSPACE_BYTES;
    call->state = call;
    return 0;
}

static int fill_workspace(struct gpufarm_call *call)
{
    memset(call->workspace, 0, WORKSPACE_BYTES);
    return multiply(call);
}

static int overrun_workspace(struct gpufarm_call *call)
{
    memset(call->workspace, 0, WORKSPACE_BYTES + 1);
    return multiply(call);
}

static void note_release(struct gpufarm_call *call)
{
    assert_ptr_equal(call->state, call);
    function_called();
}

static void the_workspace_is_guarded_and_the_state_released(void **state)
{
    struct gpufarm_impl impl = gemm_by(fill_workspace);
    impl.prepare = ask_for_workspace;
    impl.release = note_release;
    expect_function_calls(note_release, 2);
    expect(state, impl, STATUS_PASS, "");
    impl.run = overrun_workspace;
    expect(state, impl, STATUS_FAIL, "wrote outside the workspace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_are_judged),
        cmocka_unit_test(the_first_trouble_decides),
        cmocka_unit_test(an_unfit_implementation_is_not_run),
        cmocka_unit_test(the_workspace_is_guarded_and_the_state_released),
    };
    return cmocka_run_group_tests(tests, cpu_bench_open, cpu_bench_close);
}
