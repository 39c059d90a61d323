# Faults that were confirmed by calling the vendor's library directly. `--known vendor` applies
# them. Each entry is kept as narrow as the evidence, so that it cannot hide another fault.
known:
  - reason: syevd does not converge on large matrices of ones; fixed in cuSOLVER 11.4.5
    symptom: info is
    op: syevd
    dtype: f32
    input: ones
    n: [2000, 2048, 4096]
    device: H100
    stack: cusolver@11.4.2

  - reason: a 16-bit gemm drops the end of k for some long k when it has a workspace
    symptom: [allow no rounding error, further off than rounding, precision was lost]
    op: gemm
    dtype: [f16, bf16]
    m: 64
    n: 64
    k: [11528, 12104, 12680, 12808, 13448, 14088, 14792, 15368, 16136, 16648, 17480,
        17928, 18824, 19208, 20168, 20488, 21512, 22536, 23560, 24584, 25352, 25360,
        26504, 26512, 26760, 26768, 27976, 27984, 29192, 29200, 29448, 29456, 30920,
        30928, 32392, 32400]
    device: H100
    stack: cublas@13.1.0

  - reason: a 16-bit gemm makes an illegal access when A's columns are over 2^31 bytes apart
    op: gemm
    dtype: [f16, bf16]
    lda: 1073741888
    device: H100
    stack: cublas@13.1.0

  - reason: a 16-bit gemm makes an illegal access when B's columns are over 2^31 bytes apart
    op: gemm
    dtype: [f16, bf16]
    ldb: 1073741888
    device: H100
    stack: cublas@13.1.0

  - reason: a 16-bit gemm reaches outside C when its columns are over 2^31 bytes apart
    op: gemm
    dtype: [f16, bf16]
    ldc: 1073741888
    device: H100
    stack: cublas@13.1.0

  - reason: a 16-bit gemm makes an illegal access when an f32 C's columns are over 2^31 bytes apart
    op: gemm
    dtype: [f16, bf16]
    out: f32
    ldc: 536870976
    device: H100
    stack: cublas@13.1.0

  - reason: gemv makes an illegal access when A's columns are over 2^32 bytes apart
    symptom: ILLEGAL_ADDRESS
    op: gemv
    dtype: f32
    transa: n
    lda: 1073741888
    device: H100
    stack: cublas@13.1.0

  - reason: nrm2 of subnormal numbers is far too small
    symptom: [further off than rounding, precision was lost]
    op: nrm2
    dtype: [f64, f32, c64, c128, bf16]
    input: subnormal
    device: H100
    stack: cublas@13.1.0

  - reason: trsm with alpha = 0 keeps B's NaNs, though B is documented not to matter
    symptom: not finite where they should be
    op: trsm
    alpha: 0
    input: [nan, inf]
    device: H100
    stack: cublas@13.1.0

  - reason: gesvd never returns for some matrices that hold an infinity
    symptom: still running after
    op: gesvd
    input: inf
    stack: openblas@0.3.34

  - reason: syevd without vectors gives finite eigenvalues for a 2 x 2 matrix that holds a NaN
    symptom: A is not finite
    op: syevd
    jobz: n
    input: nan
    n: 2
    stack: openblas@0.3.34

  - reason: getrf of an empty matrix leaves a CUDA error for the next call
    symptom: left a CUDA error
    op: getrf
    impl: legacy
    m: 0
    device: sm_90
    stack: cusolver@12.0.4

  - reason: getrf of an empty matrix leaves a CUDA error for the next call
    symptom: left a CUDA error
    op: getrf
    impl: legacy
    n: 0
    device: sm_90
    stack: cusolver@12.0.4

  - reason: getrf divides by a subnormal pivot through its reciprocal, which overflows
    symptom: [L U - P A, info is, pivoting allows]
    op: getrf
    input: [tinypivot, subnormal]
    device: sm_90
    stack: cusolver@12.0.4

  - reason: getrf turns a NaN into zero
    symptom: A is not finite
    op: getrf
    impl: [legacy, generic]
    input: nan
    device: sm_90
    stack: cusolver@12.0.4

  - reason: getrf makes an illegal access when A spans more than 2^31 elements
    op: getrf
    impl: [legacy, generic]
    lda: 1073741888
    device: sm_90
    stack: cusolver@12.0.4

  - reason: getrfBatched stops at a zero pivot, and leaves the rest unfactored
    symptom: [L U - P A, info is]
    op: getrf
    impl: batched
    input: singular
    device: sm_90
    stack: cublas@13.1.0

  - reason: complex getrfBatched compares squared moduli, which overflow or underflow
    symptom: [L U - P A, info is, pivoting allows]
    op: getrf
    impl: batched
    dtype: [c64, c128]
    input: [huge, tiny, tinypivot]
    device: sm_90
    stack: cublas@13.1.0

  - reason: geqrfBatched does not scale its norms, which overflow or underflow, as what is left of
      a constant matrix does
    symptom: [Q R - A, H^H H - I]
    op: geqrf
    impl: batched
    input: [huge, tiny, subnormal, ones, constant]
    device: sm_90
    stack: cublas@13.1.0

  - reason: syevd's vectors are not orthogonal for some small matrices of ones
    symptom: [V^H V - I, V W V^H - A]
    op: syevd
    impl: [legacy, generic, batched]
    input: ones
    n: 2..129
    device: sm_90
    stack: cusolver@12.0.4

  - reason: syevd leaves tightly clustered eigenvalues out of order
    symptom: not in ascending order
    op: syevd
    impl: legacy
    input: clustered
    n: 513..2048
    device: sm_90
    stack: cusolver@12.0.4

  - reason: syevd leaves tightly clustered eigenvalues out of order
    symptom: not in ascending order
    op: syevd
    impl: [legacy, generic, batched]
    dtype: c128
    input: clustered
    n: 67
    device: sm_90
    stack: cusolver@12.0.4

  - reason: XsyevBatched returns an internal error for a batch of 65,536 or more
    symptom: INTERNAL_ERROR
    op: syevd
    impl: batched
    batch: 65536..131073
    device: sm_90
    stack: cusolver@12.0.4

  - reason: syevjBatched gives finite results for a matrix that holds a NaN
    symptom: A is not finite
    op: syevd
    impl: jacobi_batched
    input: nan
    device: sm_90
    stack: cusolver@12.0.4

  - reason: syevj and gesvdj give NaN, or do not converge, for a matrix whose norm is subnormal
    symptom: [is not finite, info is 3]
    op: [syevd, gesvd]
    impl: jacobi
    input: [subnormal, tinypivot]
    n: [1, 2]
    device: sm_90
    stack: cusolver@12.0.4

  - reason: getrf gives NaN factors with info 0 for a subnormal pivot; fixed in OpenBLAS 0.3.23
    symptom: L U - P A is not finite
    op: getrf
    input: [tinypivot, subnormal]
    stack: openblas@0.3.10..0.3.21

  - reason: an imaginary scalar gives NaN for values beyond f32's range
    symptom: not finite where they should be
    op: [scal, gemv]
    dtype: c128
    input: huge
    stack: openblas@0.3.27
