"""Checked factorizations on a GPU, beside PyTorch's bare call and its call with the same check.

Run it with a Python that has PyTorch: PYTHONPATH=tests python3 tests/bench/solver_checks.py
Each argument chooses the workloads whose description holds it.
"""

import sys
import time
from typing import NamedTuple

import torch
from measure import scratch_lab, verdict

DTYPES = {
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
COND = 1e4
# PyTorch's loops have no command to start, so a share of the seeds times them as well.
PYTORCH_SHARE = 8
LEAST_RATIO = 2
MOST_ADDED = 0.25


class Workload(NamedTuple):
    op: str
    n: int
    seeds: int  # of each dtype: about 0.7 s on an H100, of which starting the command is 3%
    m: int = 0  # for n
    batch: int = 1
    impl: str = "legacy"
    input: str = "normal"
    dtypes: str = "f32,f64"

    @property
    def words(self):
        rows = [f"m={self.m}"] if self.m else []
        named = {name: getattr(self, name) for name in ("batch", "impl", "input")}
        chosen = [f"{k}={v}" for k, v in named.items() if v != self._field_defaults[k]]
        return " ".join([self.op, *rows, f"n={self.n}", *chosen, f"dtype={self.dtypes}"])


WORKLOADS = [
    Workload("potrf", 64, 8000),
    Workload("getrf", 64, 2800),
    Workload("geqrf", 64, 1800),
    Workload("syevd", 64, 400),
    Workload("gesvd", 64, 110),
    Workload("potrf", 4096, 160),
    Workload("getrf", 4096, 26),
    Workload("geqrf", 4096, 14),
    Workload("syevd", 2048, 13),
    Workload("gesvd", 512, 7),
]

CALLS = {
    "potrf": lambda a, _: torch.linalg.cholesky_ex(a),
    "getrf": lambda a, _: torch.linalg.lu_factor_ex(a),
    "geqrf": lambda a, _: torch.geqrf(a),
    "syevd": lambda a, _: torch.linalg.eigh(a),
    "gesvd": lambda a, impl: torch.linalg.svd(a, driver="gesvdj" if impl == "jacobi" else "gesvd"),
}


def widened(x):
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def with_spectrum(work, a):
    """A definite matrix with the workload's eigenvalues, and the vectors of a's QR."""
    place = torch.linspace(0, 1, work.n, device="cuda", dtype=torch.float64)
    values = COND ** -(place if work.input == "conditioned" else place.round())
    q = torch.linalg.qr(widened(a)).Q
    return ((q * values) @ q.mH).to(a.dtype)


def draw(work, dtype):
    batch = [work.batch] if work.batch > 1 else []
    a = torch.randn(*batch, work.m or work.n, work.n, device="cuda", dtype=dtype)
    if work.input != "normal":
        return with_spectrum(work, a)
    if work.op in ("potrf", "syevd"):
        a = (a + a.mH) / 2
    if work.op == "potrf":
        a.diagonal(dim1=-2, dim2=-1).add_(3 * work.n**0.5)
    return a


def product_and_bases(op, factors):
    """What the factors multiply to, in double precision, and those that must be orthonormal."""
    first = widened(factors[0])
    if op == "potrf":
        return first @ first.mH, []
    if op == "getrf":
        p, lower, upper = torch.lu_unpack(first, factors[1])
        return (lower @ upper).take_along_dim(p.argmax(-1, keepdim=True), -2), []
    if op == "geqrf":
        q = torch.linalg.householder_product(first, widened(factors[1]))
        return q @ first[: q.shape[1]].triu(), [q]
    if op == "syevd":
        v = widened(factors[1])
        return (v * first) @ v.mH, [v]
    vt = widened(factors[2])
    return (first * factors[1]) @ vt, [first, vt]


def pytorch_checked(work, dtype, seeds):
    for seed in range(seeds):
        torch.cuda.manual_seed(seed)
        a = draw(work, dtype)
        product, bases = product_and_bases(work.op, CALLS[work.op](a, work.impl))
        errors = [product - a] + [q.mH @ q - torch.eye(work.n, device="cuda") for q in bases]
        figures = [figure for error in errors for figure in (error.abs().max(), error.norm())]
        torch.stack([*figures, widened(a).norm()]).tolist()


def pytorch_ms(work):
    """For a checked case, and for the call alone."""
    seeds, dtypes = max(work.seeds // PYTORCH_SHARE, 1), work.dtypes.split(",")
    checked_s = bare_s = 0
    for dtype in (DTYPES[name] for name in dtypes):
        a = draw(work, dtype)
        pytorch_checked(work, dtype, 1)
        start = time.perf_counter()
        pytorch_checked(work, dtype, seeds)
        middle = time.perf_counter()
        for _ in range(seeds):
            CALLS[work.op](a, work.impl)
        torch.cuda.synchronize()
        checked_s += middle - start
        bare_s += time.perf_counter() - middle
    return [1000 * seconds / (seeds * len(dtypes)) for seconds in (checked_s, bare_s)]


def gpufarm_ms(farm, work):
    """None if a case did not pass."""
    farm.gpufarm(f"submit --wait {work.words} seed=0", status=None)
    start = time.perf_counter()
    done = farm.gpufarm(f"submit --wait {work.words} seed=1..{work.seeds}", status=None)
    cases = work.seeds * len(work.dtypes.split(","))
    return 1000 * (time.perf_counter() - start) / cases if done.returncode == 0 else None


def measure(workloads):
    chosen = [w for w in workloads if any(text in w.words for text in sys.argv[1:] or [""])]
    with scratch_lab() as lab:
        farm = lab.farm()
        agent = farm.add_agent("bench")
        ours = [gpufarm_ms(farm, work) for work in chosen]
        agent.daemon.stop()
    for work, ours_ms in zip(chosen, ours, strict=True):
        if ours_ms is None:
            print(f"{work.words}: not timed, because a case did not pass", flush=True)
            continue
        checked_ms, bare_ms = pytorch_ms(work)
        ratio, added = checked_ms / ours_ms, ours_ms / bare_ms - 1
        print(
            f"{work.words}: gpufarm {ours_ms:.3f} ms, PyTorch {checked_ms:.3f} ms "
            f"({ratio:.1f} times), its bare call {bare_ms:.3f} ms ({added:+.0%}): "
            f"{verdict(ratio >= LEAST_RATIO or added <= MOST_ADDED)}",
            flush=True,
        )


if __name__ == "__main__":
    measure(WORKLOADS)
