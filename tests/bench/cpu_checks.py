"""Checked GEMMs on one core, beside the NumPy loop that does the same check.

Run it with a Python that has NumPy: PYTHONPATH=tests python3 tests/bench/cpu_checks.py
"""

import importlib
import os
import time

from measure import describe_machine, farm_seconds, scratch_lab

CASES = {64: 3000, 256: 100, 1024: 10, 4096: 1}  # for each n


def numpy_ms(np, n):
    start_s = time.process_time()
    for seed in range(CASES[n]):
        a, b = np.random.default_rng(seed).standard_normal((2, n, n), np.float32)
        wanted = a.astype(np.float64) @ b.astype(np.float64)
        error = abs(a @ b - wanted)
        relative = error / abs(wanted)
        figures = [error.max(), error.mean(), np.sqrt(np.square(error).mean())]
        figures += [relative.max(), relative.mean(), np.linalg.norm(error) / np.linalg.norm(wanted)]
    return 1000 * (time.process_time() - start_s) / CASES[n]


def gpufarm_ms(farm, agent, n):
    """The processor time of all its processes."""
    before_s = sum(farm_seconds(farm, agent).values())
    farm.gpufarm(f"submit --wait gemm n={n} seed=1..{CASES[n]} --device cpu")
    return 1000 * (sum(farm_seconds(farm, agent).values()) - before_s) / CASES[n]


def main():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    np = importlib.import_module("numpy")  # which reads that as it loads
    print(f"NumPy {np.__version__};", describe_machine())
    with scratch_lab() as lab:
        farm = lab.farm()
        agent = farm.add_agent("bench")
        farm.gpufarm("submit --wait gemm n=1 --device cpu")
        for n in CASES:
            ours_ms, theirs_ms = gpufarm_ms(farm, agent, n), numpy_ms(np, n)
            print(f"n={n}: gpufarm {ours_ms:.2f} ms, NumPy {theirs_ms:.2f} ms")


if __name__ == "__main__":
    main()
