name: blas
description: every BLAS operation in every dtype, layout and implementation, at everyday sizes
define:
  - &lapack [f64, f32, c64, c128]
  - &gpu_only [{device: cpu}]
  - &scalars [{alpha: 1, beta: 0}, {alpha: -0.7, beta: 1.3}, {alpha: 2, beta: -1}]
  - &shapes
    - {m: 16, n: 16, k: 16}
    - {m: 33, n: 17, k: 129}
    - {m: 128, n: 192, k: 256}
    - {m: 64, n: 48, k: 4096}
cases:
  - op: gemm
    dtype: *lapack
    shape: *shapes
    transa: [n, t, c]
    transb: [n, t]
    scalars: *scalars
    input: [normal, exact]
  - op: gemm
    dtype: *lapack
    shape: [{m: 1024, n: 1024, k: 1024}, {m: 24, n: 40, k: 56, batch: 50}]
    input: [normal, exact]
  - op: gemm
    exclude: *gpu_only
    precision:
      - {dtype: f64}
      - {dtype: f32}
      - {dtype: f32, compute: tf32}
      - {dtype: c64, compute: tf32}
      - {dtype: f16}
      - {dtype: f16, out: f32}
      - {dtype: f16, reduce: out}
      - {dtype: f16, compute: f16}
      - {dtype: bf16}
      - {dtype: bf16, out: f32}
      - {dtype: bf16, reduce: out}
    impl: [cublas, cublaslt]
    shape:
      - {m: 33, n: 17, k: 129}
      - {m: 128, n: 192, k: 256}
      - {m: 64, n: 48, k: 4096}
      - {m: 64, n: 64, k: 64, batch: 50}
      - {m: 2048, n: 2048, k: 2048}
    transa: [n, t]
    transb: [n, t]
    scalars: *scalars
    input: [normal, exact]
  - op: gemm
    exclude: *gpu_only
    dtype: *lapack
    impl: [cublas, typed]
    batching: [strided, pointers]
    batch: [1, 7]
    shape: *shapes
    input: [normal, exact]
  - op: gemm # batches that are shared, side by side or apart
    exclude: *gpu_only
    dtype: [f32, f16]
    impl: [cublas, cublaslt]
    shape: [{n: 64, batch: 4, lda: 256, ldb: 256, ldc: 256}]
    stridea: [0, 64]
    strideb: [0, 64, 16392]
    stridec: [64, 16392]
  - op: gemm
    exclude: *gpu_only
    precision:
      - {dtype: i8}
      - {dtype: e4m3, scale_a: 0.5, scale_b: 3}
      - {dtype: e4m3, out: f32}
      - {dtype: e4m3, out: e4m3, scale_a: 0.125}
      - {dtype: e5m2, out: f16}
    transa: t
    shape: [{m: 16, n: 16, k: 16}, {m: 144, n: 80, k: 4112}, {m: 2048, n: 2048, k: 2048}]
    input: [normal, uniform, exact]
  - op: gemm
    exclude: *gpu_only
    dtype: [f32, f16, bf16]
    epilogue: [relu, gelu, bias, relu_bias, gelu_bias]
    shape: *shapes
    beta: [0, 1]
    input: [normal, exact]
  - op: gemv
    dtype: *lapack
    shape: [{m: 16, n: 16}, {m: 129, n: 33}, {m: 700, n: 900}]
    transa: [n, t, c]
    steps: [{incx: 1, incy: 1}, {incx: 2, incy: -3}]
    scalars: *scalars
    input: [normal, exact]
  - op: trsm
    dtype: *lapack
    shape: [{m: 16, n: 16, batch: 9}, {m: 129, n: 33}, {m: 200, n: 260}]
    side: [l, r]
    uplo: [l, u]
    transa: [n, t, c]
    diag: [n, u]
    alpha: -0.7
  - op: scal
    dtype: [f64, f32, c64, c128, f16, bf16]
    exclude: [{device: cpu, dtype: [f16, bf16]}]
    n: [1, 100, 100003]
    incx: [1, 3]
  - op: nrm2
    dtype: [f64, f32, c64, c128, f16, bf16]
    exclude: [{device: cpu, dtype: [f16, bf16]}]
    n: [1, 100, 100003]
    incx: [1, 3]
    input: [normal, exact]
