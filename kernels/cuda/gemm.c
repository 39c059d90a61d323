/* gemm on cuBLAS, and the choice between cuBLAS and cuBLASLt. */
#include "kernels/cuda/gemm.h"

cublasComputeType_t gemm_compute_type(const struct gemm *gemm)
{
    static const cublasComputeType_t types[COMPUTES] = {
        [COMPUTE_F64] = CUBLAS_COMPUTE_64F,
        [COMPUTE_F32] = CUBLAS_COMPUTE_32F,
        [COMPUTE_TF32] = CUBLAS_COMPUTE_32F_FAST_TF32,
        [COMPUTE_F16] = CUBLAS_COMPUTE_16F,
        [COMPUTE_I32] = CUBLAS_COMPUTE_32I,
    };
    return types[gemm->compute];
}

int gemm_workspace(struct engine *engine, struct trial *trial, size_t bytes,
                   struct workspace *workspace, struct error *err)
{
    if (bytes == GEMM_DEFAULT_WORKSPACE_BYTES)
        return cuda_usual_workspace(engine, workspace, err);
    *workspace = (struct workspace){bytes ? trial_workspace(trial, bytes) : NULL, bytes};
    return 0;
}

static bool uses_lt(const struct gemm *gemm)
{
    return gemm->impl == GEMM_CUBLASLT || (gemm->impl == GEMM_AUTO && gemm_needs_lt(gemm));
}

static bool is_cublas_algo(int64_t algo)
{
    return algo == GEMM_DEFAULT_ALGO || algo <= CUBLAS_GEMM_ALGO23 ||
           algo >= CUBLAS_GEMM_DEFAULT_TENSOR_OP;
}

static bool suits_typed_call(const struct gemm *gemm)
{
    bool is_double = dtype_real(gemm->a.dtype) == DTYPE_F64;
    return gemm->c.dtype == gemm->a.dtype && gemm->algo == GEMM_DEFAULT_ALGO &&
           (is_double ? gemm->compute == COMPUTE_F64
                      : gemm->compute == COMPUTE_F32 || gemm->compute == COMPUTE_TF32);
}

static int gemm_prepare(struct engine *engine, struct trial *trial, struct error *err)
{
    const struct gemm *gemm = trial->state;
    if (uses_lt(gemm))
        return gemm_lt_call.prepare(engine, trial, err);
    if (gemm_needs_lt(gemm) || gemm->workspace_bytes == GEMM_EXACT_WORKSPACE)
        return fail(err, ERR_UNSUPPORTED, "only cuBLASLt has fp8, epilogues and workspace=exact");
    if (!is_cublas_algo(gemm->algo))
        return fail(err, ERR_UNSUPPORTED, "cuBLAS has the algorithms 0 to 23 and 99 to 115");
    if (gemm->impl == GEMM_TYPED && !suits_typed_call(gemm))
        return fail(err, ERR_UNSUPPORTED, "the typed calls have one precision and one algorithm");
    struct workspace *workspace = trial->prepared = trial_keep(trial, sizeof *workspace);
    return gemm_workspace(engine, trial, (size_t)gemm->workspace_bytes, workspace, err);
}

/* The arguments that every form of the call starts with. */
#define LEADING_ARGUMENTS \
    cublas->handle, cublas_operation(gemm->transa), cublas_operation(gemm->transb), gemm->m, \
        gemm->n, gemm->k

static int launch_extended(const struct cublas *cublas, const struct gemm *gemm, const void *alpha,
                           const void *beta, struct error *err)
{
    const struct tensor *a = &gemm->a, *b = &gemm->b, *c = &gemm->c;
    cudaDataType in = cuda_dtype(a->dtype), out = cuda_dtype(c->dtype);
    int lda = (int)a->col_step, ldb = (int)b->col_step, ldc = (int)c->col_step;
    cublasComputeType_t compute = gemm_compute_type(gemm);
    cublasGemmAlgo_t algo =
        gemm->algo == GEMM_DEFAULT_ALGO ? CUBLAS_GEMM_DEFAULT : (cublasGemmAlgo_t)gemm->algo;
    if (gemm->a_addresses)
        return CUBLAS_CALL(cublas, err, cublasGemmBatchedEx, LEADING_ARGUMENTS, alpha,
                           (const void *const *)gemm->a_addresses, in, lda,
                           (const void *const *)gemm->b_addresses, in, ldb, beta, gemm->c_addresses,
                           out, ldc, gemm->batch, compute, algo);
    if (gemm->batch != 1)
        return CUBLAS_CALL(cublas, err, cublasGemmStridedBatchedEx, LEADING_ARGUMENTS, alpha,
                           a->data, in, lda, a->batch_step, b->data, in, ldb, b->batch_step, beta,
                           c->data, out, ldc, c->batch_step, gemm->batch, compute, algo);
    return CUBLAS_CALL(cublas, err, cublasGemmEx, LEADING_ARGUMENTS, alpha, a->data, in, lda,
                       b->data, in, ldb, beta, c->data, out, ldc, compute, algo);
}

static int launch_typed(const struct cublas *cublas, const struct gemm *gemm, const void *alpha,
                        const void *beta, struct error *err)
{
    const struct tensor *a = &gemm->a, *b = &gemm->b, *c = &gemm->c;
    int lda = (int)a->col_step, ldb = (int)b->col_step, ldc = (int)c->col_step;
    if (gemm->a_addresses)
        return CUBLAS_TYPED_CALL(cublas, err, cublasSgemmBatched, a->dtype, LEADING_ARGUMENTS,
                                 alpha, (void *)gemm->a_addresses, lda, (void *)gemm->b_addresses,
                                 ldb, beta, (void *)gemm->c_addresses, ldc, gemm->batch);
    if (gemm->batch != 1)
        return CUBLAS_TYPED_CALL(cublas, err, cublasSgemmStridedBatched, a->dtype,
                                 LEADING_ARGUMENTS, alpha, a->data, lda, a->batch_step, b->data,
                                 ldb, b->batch_step, beta, c->data, ldc, c->batch_step,
                                 gemm->batch);
    return CUBLAS_TYPED_CALL(cublas, err, cublasSgemm_v2, a->dtype, LEADING_ARGUMENTS, alpha,
                             a->data, lda, b->data, ldb, beta, c->data, ldc);
}

static int gemm_launch(struct engine *engine, struct trial *trial, struct error *err)
{
    const struct gemm *gemm = trial->state;
    if (uses_lt(gemm))
        return gemm_lt_call.launch(engine, trial, err);
    bool typed = gemm->impl == GEMM_TYPED;
    cublasMath_t math =
        typed && gemm->compute == COMPUTE_TF32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    if (gemm_forbids_output_reduction(gemm))
        math |= CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    const struct cublas *cublas = cublas_configure(engine, math, trial->prepared, err);
    if (!cublas)
        return -1;
    union scalar alpha = scalar_encode(gemm->scalar, gemm->alpha);
    union scalar beta = scalar_encode(gemm->scalar, gemm->beta);
    return (typed ? launch_typed : launch_extended)(cublas, gemm, &alpha, &beta, err);
}

static void gemm_release(struct engine *engine, struct trial *trial)
{
    if (uses_lt(trial->state))
        gemm_lt_call.release(engine, trial);
}

const struct call cuda_call_gemm = {
    .prepare = gemm_prepare, .launch = gemm_launch, .release = gemm_release};
