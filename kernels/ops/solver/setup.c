#include "kernels/ops/solver/setup.h"

#include "kernels/portable/sketch.h"

const char *const solver_impl_names[SOLVER_IMPLS] = {
    [SOLVER_LEGACY] = "legacy",
    [SOLVER_GENERIC] = "generic",
    [SOLVER_BATCHED] = "batched",
    [SOLVER_JACOBI] = "jacobi",
    [SOLVER_JACOBI_BATCHED] = "jacobi_batched",
};

static bool takes_hermitian(const struct test_case *test)
{
    return test->op->params[SOLVER_UPLO].type == PARAM_WORD;
}

int64_t solver_cols(const struct test_case *test)
{
    return test->values[SOLVER_N].i;
}

int64_t solver_rows(const struct test_case *test)
{
    return test->values[takes_hermitian(test) ? SOLVER_N : SOLVER_M].i;
}

int64_t solver_least_lda(const struct test_case *test)
{
    return MAX(solver_rows(test), 1);
}

int64_t solver_usual_rank(const struct test_case *test)
{
    return divide_up(MIN(solver_rows(test), solver_cols(test)), 4);
}

int solver_validate(const struct test_case *test, struct error *err)
{
    double cond = test->values[SOLVER_COND].re;
    if (!(cond >= 1 && real_is_finite(cond)))
        return fail(err, ERR_INPUT, "cond must be finite and at least 1");
    if (test->values[SOLVER_RANK].i > MIN(solver_rows(test), solver_cols(test)))
        return fail(err, ERR_INPUT, "rank is more than A's rows or columns; give a smaller one");
    if (check_leading_dimension(test, SOLVER_LDA, solver_rows(test), err) < 0 ||
        check_scalar(test, SOLVER_VALUE, (enum dtype)test->values[SOLVER_DTYPE].i, err) < 0)
        return -1;
    return check_common(test, err);
}

double elimination_flops(const struct test_case *test)
{
    double m = (double)solver_rows(test), n = (double)solver_cols(test), steps = MIN(m, n);
    double flops = steps * steps * (MAX(m, n) - steps / 3);
    return flops_in(&test->values[SOLVER_DTYPE], flops * test->values[SOLVER_BATCH].i);
}

struct case_cost solver_cost(const struct test_case *test, double flops_per_cube, double copies)
{
    const double check_flops_per_element = 2000, flops_of_latency = 1e7, sketches = 24;
    enum dtype dtype = (enum dtype)test->values[SOLVER_DTYPE].i;
    double m = (double)solver_rows(test), n = (double)solver_cols(test);
    double batch = (double)test->values[SOLVER_BATCH].i, parts = dtype_parts(dtype);
    double calls =
        solver_impl_is_batched((enum solver_impl)test->values[SOLVER_IMPL].i) ? 1 : batch;
    double per_element = (flops_per_cube * MIN(m, n) + check_flops_per_element) * parts * parts;
    double bytes = (copies * m * n + sketches * PROBES * (m + n)) * batch * dtype_size(dtype);
    double gaps = ((double)test->values[SOLVER_LDA].i - m) * MAX(n * batch - 1, 0);
    return (struct case_cost){per_element * m * n * batch + flops_of_latency * calls, bytes,
                              bytes + gaps * dtype_size(dtype)};
}

struct tensor solver_output(struct trial *trial, const char *name, enum dtype dtype, int64_t rows,
                            int64_t cols, int64_t ld)
{
    struct layout layout = {dtype, extent_of(rows, cols, trial_int(trial, SOLVER_BATCH)), .ld = ld};
    return trial_operand(trial, name, ROLE_OUTPUT, layout);
}

struct factoring solver_call(struct trial *trial, struct tensor matrix)
{
    struct factoring call = {
        .impl = (enum solver_impl)trial_int(trial, SOLVER_IMPL),
        .dtype = matrix.dtype,
        .m = (int)solver_rows(trial->test),
        .n = (int)solver_cols(trial->test),
        .batch = (int)trial_int(trial, SOLVER_BATCH),
        .info = solver_output(trial, "info", DTYPE_I32, 1, 1, 0),
    };
    struct layout layout = {call.dtype, extent_of(call.m, call.n, call.batch),
                            trial_int(trial, SOLVER_LDA), trial_int(trial, SOLVER_OFFSET)};
    call.a = trial_operand(trial, "a", ROLE_INOUT, layout);
    trial_copy(trial, call.a, tensor_with_structure(matrix, STRUCTURE_FULL));
    if (!takes_hermitian(trial->test))
        return call;
    call.uplo = (enum uplo)trial_int(trial, SOLVER_UPLO);
    trial_poison_unread(trial, tensor_with_structure(call.a, matrix.structure));
    if (dtype_is_complex(call.dtype) && call.a.data)
        trial_set(trial, imaginary_parts(diagonal_of(call.a)), number_of(0, 0));
    return call;
}

struct factoring factoring_member(const struct factoring *call, int64_t index)
{
    struct factoring member = *call;
    struct tensor *tensors[] = {&member.a,      &member.info, &member.pivots, &member.tau,
                                &member.values, &member.u,    &member.vt};
    member.batch = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(tensors); i++) {
        struct extent one = extent_of(tensors[i]->extent.rows, tensors[i]->extent.cols, 1);
        if (extent_volume(one) > 0)
            *tensors[i] = tensor_block(*tensors[i], place_of(0, 0, index), one);
    }
    return member;
}

struct tensor diagonal_of(struct tensor matrix)
{
    struct tensor row = corner_of(matrix, 1, MIN(matrix.extent.rows, matrix.extent.cols));
    row.col_step += row.row_step;
    return tensor_with_structure(row, STRUCTURE_FULL);
}

struct tensor imaginary_parts(struct tensor row)
{
    row.dtype = dtype_real(row.dtype);
    row.data = (char *)row.data + dtype_size(row.dtype);
    row.col_step *= 2;
    row.batch_step *= 2;
    return row;
}

struct tensor corner_of(struct tensor matrix, int64_t rows, int64_t cols)
{
    matrix.extent = extent_of(rows, cols, matrix.extent.batch);
    return matrix;
}
