/* The error of X depends on A's condition, so X is judged by its residual: substitution, in any
 * order, gives an X for which op(A) X / alpha is as near to B as a computed product would be. */
#include "kernels/ops/blas/trsm.h"

#include "kernels/ops/blas/inputs.h"
#include "kernels/ops/given.h"
#include "kernels/ops/solver/measuring.h"
#include "kernels/ops/solver/setup.h"
#include "kernels/portable/triangular.h"

/* clang-format off */
enum {
    DTYPE, N, M, BATCH, SIDE, UPLO, TRANSA, DIAG, ALPHA, LDA, LDB, OFFSET, INPUT, VALUE, IMPL, A, B
};
/* clang-format on */
enum side { SIDE_LEFT, SIDE_RIGHT };
enum diag { DIAG_STORED, DIAG_UNIT };
enum impl { IMPL_AUTO, IMPL_BATCHED };

/* Roundings beyond the sum's own: the scaling, the division or the inverse that stands for it, and
 * the oracle's 1 / alpha, each of them complex. */
#define SOLVE_STEPS 12

static const char *const side_names[] = {"l", "r"};
static const char *const diag_names[] = {"n", "u"};
static const char *const impl_names[] = {"auto", "batched"};

static int64_t same_as_n(const struct test_case *test)
{
    return test->values[N].i;
}

static int64_t order_of_a(const struct test_case *test)
{
    return test->values[test->values[SIDE].i == SIDE_LEFT ? M : N].i;
}

static int64_t least_lda(const struct test_case *test)
{
    return MAX(order_of_a(test), 1);
}

static int64_t least_ldb(const struct test_case *test)
{
    return MAX(test->values[M].i, 1);
}

static const struct param trsm_params[] = {
    [DTYPE] = DTYPE_PARAM(LAPACK_DTYPES),
    [N] = SIZE_PARAM("n", "columns of B", 256),
    [M] = DERIVED_SIZE_PARAM("m", "rows of B", same_as_n, "n"),
    [BATCH] = SIZE_PARAM("batch", "how many systems", 1),
    [SIDE] = WORD_PARAM("side", "where A stands: on the left or the right of X", side_names),
    [UPLO] = WORD_PARAM("uplo", "the triangle that holds A", uplo_names),
    [TRANSA] = WORD_PARAM("transa", "op(A): A, its transpose or its adjoint", transpose_names),
    [DIAG] = WORD_PARAM("diag", "whether A's diagonal is stored, or taken as ones", diag_names),
    [ALPHA] = SCALAR_PARAM("alpha", "scales B", 1),
    [LDA] = DERIVED_SIZE_PARAM("lda", "the leading dimension of A", least_lda, "its rows"),
    [LDB] = DERIVED_SIZE_PARAM("ldb", "the leading dimension of B", least_ldb, "m"),
    [OFFSET] = OFFSET_PARAM,
    [INPUT] = WORD_PARAM("input", "what B holds; A is random and well conditioned", input_names),
    [VALUE] = VALUE_PARAM,
    [IMPL] =
        WORD_PARAM("impl", "`batched` uses cuBLAS's batched call for a batch of 1 too", impl_names),
    [A] = {.name = "a",
           .type = PARAM_FILE,
           .help = "your own A; only its `uplo` triangle is read",
           .rows = "m",
           .cols = "m",
           .turned_by = "side",
           .turned_size = "n"},
    [B] = MATRIX_FILE_PARAM("b", "your own B, m x n", "m", "n"),
    COMMON_PARAMS,
};

static int trsm_validate(const struct test_case *test, struct error *err)
{
    enum dtype dtype = (enum dtype)test->values[DTYPE].i;
    if (check_leading_dimension(test, LDA, order_of_a(test), err) < 0 ||
        check_leading_dimension(test, LDB, test->values[M].i, err) < 0 ||
        check_scalar(test, ALPHA, dtype, err) < 0 || check_scalar(test, VALUE, dtype, err) < 0)
        return -1;
    if (!number_is_finite(scalar_value(test, ALPHA, dtype)))
        return fail(err, ERR_INPUT, "alpha must be finite");
    return check_common(test, err);
}

static struct case_cost trsm_cost(const struct test_case *test)
{
    const struct value *values = test->values;
    enum dtype dtype = (enum dtype)values[DTYPE].i;
    struct extent b = extent_of(values[M].i, values[N].i, values[BATCH].i);
    int64_t order = order_of_a(test);
    struct case_cost cost = product_cost(dtype, b, order);
    cost_add_operand(&cost, dtype, order, (double)order * b.batch, values[LDA].i);
    cost_add_operand(&cost, dtype, b.rows, (double)b.cols * b.batch, values[LDB].i);
    cost_add_operand(&cost, dtype, b.rows, (double)b.cols * b.batch, b.rows);
    return cost;
}

static void make_operands(struct trsm *trsm, struct trial *trial)
{
    enum dtype dtype = (enum dtype)trial_int(trial, DTYPE);
    int64_t order = order_of_a(trial->test), offset = trial_int(trial, OFFSET);
    *trsm = (struct trsm){
        .m = (int)trial_int(trial, M),
        .n = (int)trial_int(trial, N),
        .batch = (int)trial_int(trial, BATCH),
        .on_left = trial_int(trial, SIDE) == SIDE_LEFT,
        .unit_diagonal = trial_int(trial, DIAG) == DIAG_UNIT,
        .uplo = (enum uplo)trial_int(trial, UPLO),
        .transa = (enum transpose)trial_int(trial, TRANSA),
        .alpha = scalar_value(trial->test, ALPHA, dtype),
    };
    struct layout a = {dtype, {order, order, trsm->batch}, trial_int(trial, LDA), offset};
    struct layout b = {dtype, {trsm->m, trsm->n, trsm->batch}, trial_int(trial, LDB), offset};
    trsm->a = trial_operand(trial, "a", ROLE_INPUT, a);
    trsm->b = trial_operand(trial, "b", ROLE_INOUT, b);
    if (trsm->batch != 1 || trial_int(trial, IMPL) == IMPL_BATCHED) {
        trsm->a_addresses = trial_addresses(trial, trsm->a);
        trsm->b_addresses = trial_addresses(trial, trsm->b);
    }
}

/* Fills A, and gives the triangle that it stands for. Random elements of the size 1 / (2 sqrt n)
 * have a norm near 1, so that A stays well conditioned at any order while every term counts. */
static struct tensor make_triangle(const struct trsm *trsm, struct trial *trial)
{
    static const enum structure structures[UPLOS][2] = {
        [UPLO_LOWER] = {STRUCTURE_LOWER, STRUCTURE_UNIT_LOWER},
        [UPLO_UPPER] = {STRUCTURE_UPPER, STRUCTURE_UNIT_UPPER},
    };
    struct extent extent = trsm->a.extent;
    if (!trial_load(trial, "a", trsm->a)) {
        double scale = 1 / (2 * real_sqrt((double)extent.rows * dtype_parts(trsm->a.dtype)));
        trial_generate(trial, "a", trsm->a, (struct generator){.input = INPUT_NORMAL}, scale);
        trial_run(trial, &kernel_lift_diagonal, &(struct lift_diagonal_args){trsm->a},
                  extent_of(extent.rows, 1, extent.batch));
    }
    struct tensor triangle =
        tensor_with_structure(trsm->a, structures[trsm->uplo][trsm->unit_diagonal]);
    trial_poison_unread(trial, triangle);
    return triangle;
}

/* A flag for each element of B, shared by all the elements of one system's right-hand side. */
static struct tensor excuse_systems(struct trsm *trsm, struct trial *trial, struct tensor triangle,
                                    struct tensor given)
{
    struct extent extent = given.extent;
    struct extent systems = trsm->on_left ? extent_of(1, extent.cols, extent.batch)
                                          : extent_of(extent.rows, 1, extent.batch);
    struct tensor flags = trial_scratch(trial, DTYPE_I8, systems);
    trial_set(trial, flags, number_of(0, 0));
    trial_run(trial, &kernel_excuse_singular, &(struct excuse_singular_args){triangle, flags},
              triangle.extent);
    flags.extent = extent;
    *(trsm->on_left ? &flags.row_step : &flags.col_step) = 0;
    trsm->vanished = trial_meter(trial);
    trial_reduce(trial, &kernel_excuse_special,
                 &(struct excuse_special_args){given, trsm->b, flags}, extent, trsm->vanished);
    return flags;
}

static struct number reciprocal(struct number z)
{
    double size = number_abs(z);
    return number_of(z.re / size / size, -z.im / size / size);
}

static void survey_growth(struct trsm *trsm, struct trial *trial, struct tensor triangle,
                          struct tensor given)
{
    struct tensor diagonal = diagonal_of(trsm->a);
    struct tensor ones = trial_scratch(trial, DTYPE_F64, diagonal.extent);
    trial_set(trial, ones, number_of(1, 0));
    struct tensor moduli = measure_combined(trial, COMBINE_MODULUS, diagonal, NO_TENSOR);
    trsm->of_inverse_diagonal = trial_survey(
        trial,
        trsm->unit_diagonal ? ones : measure_combined(trial, COMBINE_QUOTIENT, ones, moduli));
    trsm->of_a = trial_survey(trial, triangle);
    trsm->of_b = trial_survey(trial, given);
    trsm->of_x = trial_survey(trial, trsm->b);
}

static void trsm_plan(struct trial *trial)
{
    struct trsm *trsm = trial->state;
    make_operands(trsm, trial);
    struct tensor triangle = make_triangle(trsm, trial), x = trsm->b;
    fill_operand(trial, "b", x, generator_of(trial, INPUT, VALUE));
    struct tensor given = trial_snapshot(trial, x, x.dtype);
    trial_call(trial);

    struct tensor applied = transpose_apply(trsm->transa, triangle);
    struct product_claim claim = {.name = "residual", .arithmetic = arithmetic_plain(x.dtype)};
    if (number_is_zero(trsm->alpha)) {
        /* X is zero whatever A and B hold, as is a product with no terms. */
        struct tensor left = x, right = x;
        left.extent.cols = right.extent.rows = 0;
        claim.name = "x";
        claim.got = x;
        claim.product = product_of(left, right);
    } else {
        claim.got = given;
        claim.product = trsm->on_left ? product_of(applied, x) : product_of(x, applied);
        claim.product.alpha = reciprocal(trsm->alpha);
        claim.arithmetic.exact_digits = 0;
        claim.arithmetic.extra_steps = SOLVE_STEPS;
        claim.excused = excuse_systems(trsm, trial, triangle, given);
        if (trial->has_own_data && extent_volume(x.extent) > 0)
            survey_growth(trsm, trial, triangle, given);
    }
    trial_check_product(trial, &claim);
    trial->checks->is_residual = !number_is_zero(trsm->alpha);
}

/* Whether X is not finite, and one step of substitution from its finite elements could overflow. */
static bool has_outgrown_range(const struct trsm *trsm)
{
    if (!trsm->of_x.tally || trsm->of_x.tally->nonfinite == 0)
        return false;
    double terms = (double)trsm->a.extent.rows * dtype_parts(trsm->a.dtype);
    double sum = number_abs1(trsm->alpha) * trsm->of_b.tally->max_value +
                 terms * trsm->of_a.tally->max_value * trsm->of_x.tally->max_value;
    return sum * MAX(trsm->of_inverse_diagonal.tally->max_value, 1) >=
           formats[trsm->a.dtype].largest;
}

static void trsm_judge(struct trial *trial)
{
    const struct trsm *trsm = trial->state;
    if (trsm->vanished.tally && trsm->vanished.tally->wrong)
        verdict_fail(&trial->verdict, "b: a NaN or an infinity vanished into a finite solution");
    bool residual_failed = trial->verdict.status == STATUS_FAIL && !trial->verdict.unmeasurable;
    if (residual_failed && has_outgrown_range(trsm))
        trial_stop(trial, STATUS_UNSUPPORTED,
                   "the solution grows until it overflows, as a right one may; use a wider dtype");
}

static double trsm_flops(const struct test_case *test)
{
    const struct value *values = test->values;
    double flops = (double)values[M].i * values[N].i * order_of_a(test) * values[BATCH].i;
    return scalar_is(&values[ALPHA], 0) ? 0 : flops_in(&values[DTYPE], flops);
}

const struct op op_trsm = {
    .spec = {"trsm", "triangular solve: op(A) X = alpha B, or X op(A) = alpha B", trsm_params,
             G_N_ELEMENTS(trsm_params), trsm_validate, trsm_cost},
    .cuda_library = "cublas",
    .state_size = sizeof(struct trsm),
    .plan = trsm_plan,
    .judge = trsm_judge,
    .flops = trsm_flops,
};
