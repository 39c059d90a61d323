#include "kernels/ops/blas/gemv.h"

#include "kernels/ops/blas/inputs.h"
#include "kernels/ops/given.h"

enum { DTYPE, N, M, TRANSA, ALPHA, BETA, LDA, INCX, INCY, OFFSET, INPUT, VALUE, A, X, Y };

static int64_t same_as_n(const struct test_case *test)
{
    return test->values[N].i;
}

static int64_t least_lda(const struct test_case *test)
{
    return MAX(test->values[M].i, 1);
}

static const struct param gemv_params[] = {
    [DTYPE] = DTYPE_PARAM(LAPACK_DTYPES),
    [N] = SIZE_PARAM("n", "columns of A", 256),
    [M] = DERIVED_SIZE_PARAM("m", "rows of A", same_as_n, "n"),
    [TRANSA] = WORD_PARAM("transa", "op(A): A, its transpose or its adjoint", transpose_names),
    [ALPHA] = SCALAR_PARAM("alpha", "scales the product", 1),
    [BETA] = SCALAR_PARAM("beta", "scales y; with 0, y starts full of NaN", 0),
    [LDA] = DERIVED_SIZE_PARAM("lda", "the leading dimension of A", least_lda, "m"),
    [INCX] = INCREMENT_PARAM("incx", "the step between x's elements", -MAX_DIMENSION),
    [INCY] = INCREMENT_PARAM("incy", "the step between y's elements", -MAX_DIMENSION),
    [OFFSET] = OFFSET_PARAM,
    [INPUT] = INPUT_PARAM,
    [VALUE] = VALUE_PARAM,
    [A] = MATRIX_FILE_PARAM("a", "your own A, m x n", "m", "n"),
    [X] = {.name = "x",
           .type = PARAM_FILE,
           .help = "your own x",
           .is_vector = true,
           .rows = "n",
           .turned_by = "transa",
           .turned_size = "m"},
    [Y] = {.name = "y",
           .type = PARAM_FILE,
           .help = "your own y; it is read unless beta is 0",
           .is_vector = true,
           .rows = "m",
           .turned_by = "transa",
           .turned_size = "n"},
    IMPL_PARAM,
    COMMON_PARAMS,
};

static int gemv_validate(const struct test_case *test, struct error *err)
{
    enum dtype dtype = (enum dtype)test->values[DTYPE].i;
    if (test->values[INCX].i == 0 || test->values[INCY].i == 0)
        return fail(err, ERR_INPUT, "incx and incy must not be 0");
    if (check_leading_dimension(test, LDA, test->values[M].i, err) < 0 ||
        check_scalar(test, ALPHA, dtype, err) < 0 || check_scalar(test, BETA, dtype, err) < 0 ||
        check_scalar(test, VALUE, dtype, err) < 0)
        return -1;
    return check_common(test, err);
}

/* The rows and columns of op(A), which are the lengths of y and x. */
static struct extent applied_extent(const struct test_case *test)
{
    bool transposed = test->values[TRANSA].i != TRANSPOSE_NONE;
    return extent_of(test->values[transposed ? N : M].i, test->values[transposed ? M : N].i, 1);
}

static struct case_cost gemv_cost(const struct test_case *test)
{
    const struct value *values = test->values;
    enum dtype dtype = (enum dtype)values[DTYPE].i;
    struct extent applied = applied_extent(test);
    struct case_cost cost = product_cost(dtype, extent_of(applied.rows, 1, 1), applied.cols);
    cost_add_operand(&cost, dtype, values[M].i, (double)values[N].i, values[LDA].i);
    cost_add_operand(&cost, dtype, 1, (double)applied.cols, ABS(values[INCX].i));
    cost_add_operand(&cost, dtype, 1, (double)applied.rows, ABS(values[INCY].i));
    return cost;
}

static void gemv_plan(struct trial *trial)
{
    struct gemv *gemv = trial->state;
    enum dtype dtype = (enum dtype)trial_int(trial, DTYPE);
    struct extent applied = applied_extent(trial->test);
    *gemv = (struct gemv){
        .m = (int)trial_int(trial, M),
        .n = (int)trial_int(trial, N),
        .transa = (enum transpose)trial_int(trial, TRANSA),
        .incx = (int)trial_int(trial, INCX),
        .incy = (int)trial_int(trial, INCY),
        .alpha = scalar_value(trial->test, ALPHA, dtype),
        .beta = scalar_value(trial->test, BETA, dtype),
    };
    /* Unlike gemm, gemv leaves y as it is when the sums have no terms. */
    struct product product = {.alpha = gemv->alpha,
                              .beta = applied.cols > 0 ? gemv->beta : number_of(1, 0)};
    struct layout layout = {
        dtype, {gemv->m, gemv->n, 1}, trial_int(trial, LDA), trial_int(trial, OFFSET)};
    gemv->a = trial_operand(trial, "a", ROLE_INPUT, layout);
    layout.extent.rows = applied.cols;
    gemv->x = trial_vector(trial, "x", ROLE_INPUT, layout, gemv->incx);
    layout.extent.rows = applied.rows;
    gemv->y = trial_vector(trial, "y", addend_role(product.beta), layout, gemv->incy);
    product.left = transpose_apply(gemv->transa, gemv->a);
    product.right = gemv->x;

    struct product_shape shape = {.m = applied.rows,
                                  .k = applied.cols,
                                  .left_transposed = gemv->transa != TRANSPOSE_NONE,
                                  .dtype = dtype,
                                  .exact_digits = formats[dtype].digits};
    struct product_inputs inputs = product_inputs(generator_of(trial, INPUT, VALUE), shape);
    fill_operand(trial, "a", gemv->a, inputs.left);
    fill_operand(trial, "x", gemv->x, inputs.right);
    prepare_addend(trial, "y", gemv->y, inputs.addend, &product);
    trial_call(trial);
    struct product_claim claim = {"y", gemv->y, product, .arithmetic = arithmetic_plain(dtype)};
    claim.arithmetic.has_random_signs = terms_have_random_signs(trial, &inputs);
    trial_check_product(trial, &claim);
}

static double gemv_flops(const struct test_case *test)
{
    const struct value *values = test->values;
    double terms = (double)values[M].i * values[N].i;
    return scalar_is(&values[ALPHA], 0) ? 0 : flops_in(&values[DTYPE], 2 * terms);
}

const struct op op_gemv = {
    .spec = {"gemv", "matrix times vector: y = alpha op(A) x + beta y", gemv_params,
             G_N_ELEMENTS(gemv_params), gemv_validate, gemv_cost},
    .cuda_library = "cublas",
    .state_size = sizeof(struct gemv),
    .plan = gemv_plan,
    .flops = gemv_flops,
};
