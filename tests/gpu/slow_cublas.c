/* A cuBLAS that does each cublasGemmEx CALLS times. The real one, linked to it, gives the rest. */
#include <cublas_v2.h>
#include <dlfcn.h>

#ifndef CALLS
#define CALLS 2
#endif

/* NOLINTNEXTLINE(readability-function-size): the parameters are cuBLAS's */
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo)
{
    __typeof__(cublasGemmEx) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "cublasGemmEx");
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (int i = 0; i < CALLS && status == CUBLAS_STATUS_SUCCESS; i++)
        status = real(handle, transa, transb, m, n, k, alpha, A, Atype, lda, B, Btype, ldb, beta, C,
                      Ctype, ldc, computeType, algo);
    return status;
}
