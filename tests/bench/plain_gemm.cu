/* plain_gemm CALLS M N K [M N K]...: f16 products as gpufarm asks for them, for a profiler. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdint.h>
#include <stdlib.h>

#define WORKSPACE_BYTES ((size_t)32 << 20)
#define F16_ONE_HALF 0x3800U
#define F16_SIGN_AND_FRACTION 0x83ffU

static void *random_matrix(size_t elements)
{
    uint16_t *values = (uint16_t *)malloc(elements * sizeof *values);
    void *matrix = NULL;
    if (!values || cudaMalloc(&matrix, elements * sizeof *values) != cudaSuccess)
        abort();
    for (size_t i = 0; i < elements; i++)
        values[i] = F16_ONE_HALF | ((unsigned long)random() & F16_SIGN_AND_FRACTION);
    cudaMemcpy(matrix, values, elements * sizeof *values, cudaMemcpyHostToDevice);
    free(values);
    return matrix;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 0);
}

int main(int argc, char **argv)
{
    cublasHandle_t handle = NULL;
    void *workspace = NULL;
    if (cublasCreate(&handle) || cudaMalloc(&workspace, WORKSPACE_BYTES) ||
        cublasSetWorkspace(handle, workspace, WORKSPACE_BYTES))
        return 1;
    for (char **shape = argv + 2; shape + 3 <= argv + argc; shape += 3) {
        const float alpha = 1, beta = 0;
        int m = number(shape[0]), n = number(shape[1]), k = number(shape[2]);
        void *a = random_matrix((size_t)m * k), *b = random_matrix((size_t)k * n);
        void *c = random_matrix((size_t)m * n);
        for (int call = 0; call < number(argv[1]); call++)
            if (cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &alpha, a, CUDA_R_16F, m, b,
                             CUDA_R_16F, k, &beta, c, CUDA_R_16F, m, CUBLAS_COMPUTE_32F,
                             CUBLAS_GEMM_DEFAULT))
                return 1;
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
