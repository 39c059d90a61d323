"""Checked BLAS cases of many kinds on a GPU, beside PyTorch's bare call and its checked one.

Run it with a Python that has PyTorch: PYTHONPATH=tests python3 tests/bench/blas_checks.py
"""

import time
from typing import NamedTuple

import torch
from measure import scratch_lab, seconds_once, verdict

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
TIMES_PYTORCH = 2
MOST_OVER_CALL = 1.25
WARMING_SHARE_OF_CASES = 3
PYTORCH_SHARE_OF_CASES = 10  # its loop has no fixed cost to spread, so a tenth of them will do


class Workload(NamedTuple):
    op: str
    dtype: str
    cases: int
    n: int
    m: int = 0
    k: int = 0
    batch: int = 0

    def __str__(self):
        sizes = {"m": self.m, "n": self.n, "k": self.k, "batch": self.batch}
        words = (f"{name}={size}" for name, size in sizes.items() if size)
        return " ".join([self.op, f"dtype={self.dtype}", *words])


WORKLOADS = [
    Workload("gemm", "f64", 2000, m=100, n=100, k=100),
    Workload("gemm", "f64", 30, m=4096, n=4096, k=4096),
    Workload("gemm", "c64", 2000, m=100, n=100, k=100),
    Workload("gemm", "c64", 60, m=2048, n=2048, k=2048),
    Workload("gemm", "c128", 60, m=2048, n=2048, k=2048),
    Workload("gemm", "f16", 300, m=1000, n=1000, k=1000),
    Workload("gemm", "f16", 100, m=512, n=512, k=64, batch=192),
    Workload("gemm", "f32", 100, m=32, n=32, k=32, batch=10000),
    Workload("gemm", "bf16", 200, m=11008, n=16, k=4096),
    Workload("gemm", "f16", 200, m=16, n=11008, k=4096),
    Workload("gemm", "f32", 200, m=64, n=64, k=262144),
    Workload("gemm", "bf16", 100, m=1024, n=1024, k=32768),
    Workload("gemv", "f32", 3000, m=256, n=256),
    Workload("gemv", "f32", 150, m=8192, n=8192),
    Workload("trsm", "f32", 2000, m=64, n=64),
    Workload("trsm", "f32", 30, m=4096, n=4096),
    Workload("scal", "f32", 3000, n=1000),
    Workload("scal", "f32", 150, n=30_000_000),
    Workload("nrm2", "f32", 3000, n=1000),
    Workload("nrm2", "f32", 300, n=30_000_000),
]

CALLS = {
    "gemm": torch.matmul,
    "gemv": torch.mv,
    "trsm": lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
    "scal": lambda x: x * 0.7,
    "nrm2": torch.linalg.vector_norm,
}


def draw(work):
    batch = [work.batch] if work.batch else []
    shapes = {
        "gemm": [(*batch, work.m, work.k), (*batch, work.k, work.n)],
        "gemv": [(work.m, work.n), (work.n,)],
        "trsm": [(work.m, work.m), (work.m, work.n)],
    }.get(work.op, [(work.n,)])
    operands = [torch.randn(shape, device="cuda", dtype=DTYPES[work.dtype]) for shape in shapes]
    if work.op == "trsm":
        operands[0].tril_().diagonal().add_(2 * work.m**0.5)
    return operands


def widened(tensor):
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def pytorch_checked(work, cases):
    for seed in range(cases):
        torch.cuda.manual_seed(seed)
        operands = draw(work)
        got = widened(CALLS[work.op](*operands))
        if work.op == "trsm":
            got, wanted = widened(operands[0]) @ got, widened(operands[1])
        else:
            wanted = CALLS[work.op](*map(widened, operands))
        error = (got - wanted).abs()
        relative = error / wanted.abs()
        figures = [error.max(), error.mean(), error.square().mean().sqrt()]
        figures += [relative.max(), relative.mean(), error.norm() / wanted.norm()]
        torch.stack(figures).tolist()


def pytorch_ms(work):
    """For a checked case, and for the call alone."""
    cases = max(work.cases // PYTORCH_SHARE_OF_CASES, 1)
    pytorch_checked(work, 1)
    checked_s = seconds_once(pytorch_checked, work, cases)
    operands = draw(work)
    torch.cuda.synchronize()
    start_s = time.perf_counter()
    for _ in range(cases):
        CALLS[work.op](*operands)
    torch.cuda.synchronize()
    return 1000 * checked_s / cases, 1000 * (time.perf_counter() - start_s) / cases


def gpufarm_ms(farm, work):
    """None if its cases do not all pass."""
    words = f"submit --wait {work} seed=1.."
    farm.gpufarm(f"{words}{work.cases // WARMING_SHARE_OF_CASES}", status=None)
    start_s = time.perf_counter()
    passed = farm.gpufarm(f"{words}{work.cases}", status=None).returncode == 0
    return 1000 * (time.perf_counter() - start_s) / work.cases if passed else None


def main():
    with scratch_lab() as lab:
        farm = lab.farm()
        agent = farm.add_agent("bench")
        ours = [gpufarm_ms(farm, work) for work in WORKLOADS]
        agent.daemon.stop()
    for work, ours_ms in zip(WORKLOADS, ours, strict=True):
        if ours_ms is None:
            print(f"{work}: not timed, since it did not pass")
            continue
        checked_ms, call_ms = pytorch_ms(work)
        met = checked_ms >= TIMES_PYTORCH * ours_ms or ours_ms <= MOST_OVER_CALL * call_ms
        print(
            f"{work}: gpufarm {ours_ms:.3f} ms, PyTorch {checked_ms:.3f} ms "
            f"({checked_ms / ours_ms:.1f} times), its bare call {call_ms:.3f} ms: {verdict(met)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
