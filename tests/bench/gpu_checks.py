"""Checked GEMM cases a second on a GPU, beside the PyTorch loop that does the same check.

Run it with a Python that has PyTorch: PYTHONPATH=tests python3 tests/bench/gpu_checks.py
"""

import itertools
import json
import statistics
import subprocess
import sys
import time

from measure import describe_costs, describe_machine, farm_seconds, scratch_lab, seconds, verdict

DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
SMALL = [1, 7, 16, 33, 64, 127, 128, 255, 256, 500]
SMALL_ROUNDS = 9  # they are short, and vary most

# The shapes (m, n, k), and how many seeds of each make a round.
WORKLOADS = {
    "small": (list(itertools.product(SMALL, repeat=3)), 1),
    "BERT": ([(8192, 768, 768), (8192, 3072, 768), (8192, 768, 3072)], 30),
    "8192 cubed": ([(8192, 8192, 8192)], 8),
    "first results": ([(64, 64, 64)], 1),
}
# How many times as fast as PyTorch each should be.
WARM = {"small": 10, "BERT": 2, "8192 cubed": 2}
COLD = {"first results": 4, "small": 4}


def pytorch_round(workload):
    import torch  # here, so that a cold process pays for it

    shapes, seeds = WORKLOADS[workload]
    for name, (m, n, k), seed in itertools.product(DTYPES.values(), shapes, range(seeds)):
        torch.cuda.manual_seed(seed)
        a = torch.randn(m, k, device="cuda", dtype=getattr(torch, name))
        b = torch.randn(k, n, device="cuda", dtype=a.dtype)
        got, wanted = a @ b, a.double() @ b.double()
        error = (got.double() - wanted).abs()
        relative = error / wanted.abs()
        figures = [error.max(), error.mean(), error.square().mean().sqrt()]
        figures += [relative.max(), relative.mean(), error.norm() / wanted.norm()]
        torch.stack(figures).tolist()


def matrix(lab, workload):
    shapes, seeds = WORKLOADS[workload]
    sizes = {"shape": [dict(zip("mnk", shape, strict=True)) for shape in shapes]}
    if workload == "small":
        sizes = dict.fromkeys("mnk", SMALL)
    entry = {"op": "gemm", "dtype": list(DTYPES), **sizes, "seed": list(range(seeds))}
    return lab.write(f"{workload}.yaml", json.dumps({"cases": [entry]}))


def count_cases(workload):
    shapes, seeds = WORKLOADS[workload]
    return len(DTYPES) * len(shapes) * seeds


def report(label, workload, ours_s, theirs_s, target):
    cases, ratio = count_cases(workload), theirs_s / ours_s
    print(
        f"{workload}, {label}: gpufarm {ours_s:.3f} s ({cases / ours_s:.0f}/s), "
        f"PyTorch {theirs_s:.3f} s ({cases / theirs_s:.0f}/s), {ratio:.1f} times; "
        f"target {target}: {verdict(ratio >= target)}",
        flush=True,
    )


def profile_small(farm, agent):
    """Says where the host's time goes. Returns the command's time, and the run's within it."""
    before = farm_seconds(farm, agent)
    whole_s = seconds(farm.gpufarm, "submit --wait", matrix(farm.lab, "small"), rounds=SMALL_ROUNDS)
    results = (SMALL_ROUNDS + 1) * count_cases("small")
    inside_ms = [row["elapsed_ms"] for row in farm.sql("SELECT elapsed_ms FROM runs ORDER BY id")]
    print(f"small, {describe_costs(before, farm_seconds(farm, agent), results)}")
    return whole_s, statistics.median(inside_ms[-SMALL_ROUNDS:]) / 1000


def measure_warm(lab):
    farm = lab.farm()
    agent = farm.add_agent("bench")
    farm.gpufarm("submit --wait", matrix(lab, "small"))
    ours = {}
    ours["small"], small_run_s = profile_small(farm, agent)
    for workload in ("BERT", "8192 cubed"):
        ours[workload] = seconds(farm.gpufarm, "submit --wait", matrix(lab, workload))
    (ran_on,) = farm.sql("SELECT DISTINCT product, driver, cublas FROM results")
    assert ran_on["cublas"], "the cases ran on no GPU; see `gpufarm doctor`"
    print("{product}, driver {driver}, cuBLAS {cublas};".format(**ran_on), describe_machine())
    agent.daemon.stop()
    for workload, target in WARM.items():
        theirs_s = seconds(pytorch_round, workload)
        report("warm", workload, ours[workload], theirs_s, target)
        if workload == "small":
            report("from submission to the last result", workload, small_run_s, theirs_s, target)


def measure_cold(lab):
    """One PyTorch process does both workloads. Its exit is not counted, though gpufarm's is."""
    start_s = time.monotonic()
    ends = subprocess.check_output([sys.executable, __file__, *COLD]).split()
    for (workload, target), end_s in zip(COLD.items(), map(float, ends), strict=True):
        ours_s = seconds(lab.home("cold").gpufarm, "run", matrix(lab, workload), rounds=1)
        report("cold process", workload, ours_s, end_s - start_s, target)


def main():
    with scratch_lab() as lab:
        measure_warm(lab)
        measure_cold(lab)


def cold_process(workloads):
    for workload in workloads:
        pytorch_round(workload)
        print(time.monotonic())


if __name__ == "__main__":
    if len(sys.argv) > 1:
        cold_process(sys.argv[1:])
    else:
        main()
