/* cuBLAS, bound from the stack and set to the engine's stream. */
#pragma once

#include <cublas_v2.h>

#include "kernels/cuda/cuda.h"

/* clang-format off */
#define CUBLAS_SYMBOLS(X) \
    X(cublasCreate_v2) X(cublasDestroy_v2) X(cublasSetStream_v2) X(cublasSetWorkspace_v2) \
    X(cublasSetMathMode) X(cublasSetPointerMode_v2) X(cublasGemmEx) X(cublasGemmBatchedEx) \
    X(cublasGemmStridedBatchedEx) X(cublasScalEx) X(cublasNrm2Ex)
/* clang-format on */

struct cublas {
    CUBLAS_SYMBOLS(SYMBOL_FIELD)
    void *library;
    cublasHandle_t handle;
};

struct workspace {
    void *memory;
    size_t bytes;
};

/* The workspace that every call gets unless its case asks for another. It is never cleaned.
 * It moves from one timed turn to the next, as the operands do. */
int cuda_usual_workspace(struct engine *engine, struct workspace *workspace, struct error *err);

struct cublas *cublas_get(struct engine *engine, struct error *err);
/* The handle is shared, so each call first sets all that any call may have changed. A NULL
 * workspace means the usual one. Scalars are then read from the host. */
struct cublas *cublas_configure(struct engine *engine, cublasMath_t math,
                                const struct workspace *workspace, struct error *err);

/* Turns a status of cuBLAS or cuBLASLt into the kind of error that struct call describes. */
int cublas_check(cublasStatus_t status, const char *call, struct error *err);
#define CUBLAS_CALL(api, err, name, ...) cublas_check((api)->name(__VA_ARGS__), #name, err)

/* Calls the sibling for `dtype` of a function such as cublasSgemv_v2, with that one's types. */
#define CUBLAS_TYPED_CALL(cublas, err, name, dtype, ...) \
    TYPED_CALL(cublas_check, (cublas)->library, "cublas", err, name, dtype, __VA_ARGS__)

static inline cublasOperation_t cublas_operation(enum transpose transpose)
{
    if (transpose == TRANSPOSE_NONE)
        return CUBLAS_OP_N;
    return transpose == TRANSPOSE_PLAIN ? CUBLAS_OP_T : CUBLAS_OP_C;
}

static inline cublasFillMode_t cublas_fill_mode(enum uplo uplo)
{
    return uplo == UPLO_LOWER ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}
