"""Checked attention and qmatvec cases, beside the same check in PyTorch and the kernel alone.

Run it with a Python that has PyTorch: PYTHONPATH=tests python3 tests/bench/fused_checks.py [--cpu]
"""

import argparse
import itertools
import json
import statistics
import sys
from typing import NamedTuple

import torch
from measure import scratch_lab, seconds, seconds_once, verdict

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
GROUP, BLOCK = 128, 64
TIMES_PYTORCH = 2  # the kernel is our own, so a slow one excuses nothing
SHARE_OF_SEEDS = 16


class Workload(NamedTuple):
    op: str
    seeds: int
    shapes: list


def attentions(seeds, **shape):
    return Workload("attention", seeds, [shape])


ON_GPU = {
    "short": Workload("attention", 160, [{"n": n, "heads": 4} for n in (16, 49, 128, 256)]),
    "Swin-T": attentions(200, n=49, d=32, heads=3, batch=64, mask="window"),
    "BERT": attentions(160, n=512, heads=12),
    "GPT-2": attentions(120, n=1024, heads=12, mask="causal"),
    "long": attentions(48, n=4096, d=128, heads=4, mask="causal"),
    "ViT-H": attentions(48, n=257, d=80, heads=16, batch=8),
    "cross": attentions(64, m=4096, n=77, d=40, heads=8),
    "sparse": attentions(64, n=4096, heads=4, mask="sparse", density=0.125),
    "decode": attentions(32, m=1, n=8192, d=128, heads=32, backward="no"),
    "wide": attentions(48, n=1024, d=256, heads=8),
    "LLaMA-7B": Workload(
        "qmatvec", 160, [{"m": 4096, "n": 4096}, {"m": 11008, "n": 4096}, {"m": 4096, "n": 11008}]
    ),
    "small": Workload("qmatvec", 1000, [{"m": 512, "n": 512}]),
    "70B, 3 bits": Workload("qmatvec", 48, [{"m": 8192, "n": 28672, "bits": 3}]),
    "8 vectors": Workload("qmatvec", 160, [{"m": 4096, "n": 4096, "bits": 8, "batch": 8}]),
}
ON_CPU = {
    "short": Workload("attention", 8, [{"n": n, "heads": 2} for n in (16, 49, 128)]),
    "causal": attentions(1, n=1024, mask="causal"),
    "qmatvec": Workload("qmatvec", 2, [{"m": 2048, "n": 4096}]),
}


def figures(got, wanted):
    error = (got.double() - wanted).abs()
    relative = error / wanted.abs()
    absolute = [error.max(), error.mean(), error.square().mean().sqrt()]
    return [*absolute, relative.max(), relative.mean(), error.norm() / wanted.norm()]


def attention(
    device, dtype, n, heads=1, m=None, d=64, batch=1, mask="dense", density=0, backward="yes"
):
    q, do = torch.randn(2, batch, heads, m or n, d, dtype=dtype, device=device)
    k, v = torch.randn(2, batch, heads, n, d, dtype=dtype, device=device)
    table = None
    if mask == "window":
        table = torch.randn(heads, n, n, dtype=dtype, device=device)
    elif mask == "sparse":
        blocks = torch.rand(heads, n // BLOCK, n // BLOCK, device=device) < density
        table = blocks.repeat_interleave(BLOCK, 1).repeat_interleave(BLOCK, 2)

    def outputs(dtype):
        inputs = [x.to(dtype).detach().requires_grad_(backward == "yes") for x in (q, k, v)]
        o = torch.nn.functional.scaled_dot_product_attention(
            *inputs, table.to(dtype) if mask == "window" else table, is_causal=mask == "causal"
        )
        gradients = torch.autograd.grad(o, inputs, do.to(dtype)) if backward == "yes" else ()
        return o.detach(), *gradients

    return zip(outputs(dtype), outputs(torch.float64), strict=True)


def qmatvec(device, dtype, m, n, bits=4, batch=1):
    levels = torch.randint(2**bits, (m, n // GROUP, GROUP), dtype=torch.uint8, device=device)
    zeros = torch.randint(2**bits, (m, n // GROUP, 1), dtype=torch.int16, device=device)
    scales = torch.rand(zeros.shape, dtype=dtype, device=device)
    if bits < 8:  # the differences fit a byte
        levels, zeros = levels.view(torch.int8), zeros.to(torch.int8)
    x, weights = torch.randn(n, batch, dtype=dtype, device=device), levels - zeros
    return [[(scales.to(t) * weights).view(m, n) @ x.to(t) for t in (dtype, torch.float64)]]


def few_seeds(work):
    """For warming up, and for PyTorch's loop, which has no command's fixed cost to spread."""
    return list(range(max(work.seeds // SHARE_OF_SEEDS, 1)))


def pytorch_ms(work, device):
    check = attention if work.op == "attention" else qmatvec
    reseed = torch.default_generator.manual_seed if device == "cpu" else torch.cuda.manual_seed
    cases = list(itertools.product(DTYPES.values(), work.shapes, few_seeds(work)))

    def check_all():
        for dtype, shape, seed in cases:
            reseed(seed)
            pairs = check(device, dtype, **shape)
            torch.stack([figure for pair in pairs for figure in figures(*pair)]).tolist()

    return 1000 * seconds(check_all, rounds=1) / len(cases)


def gpufarm_ms(lab, farm, work, device):
    """For a checked case, and for the kernel alone."""

    def matrix(seeds):
        entry = {"op": work.op, "dtype": list(DTYPES), "shape": work.shapes, "seed": seeds}
        return lab.write("matrix.yaml", json.dumps({"cases": [entry]}))

    submit = f"submit --wait {device}"
    farm.gpufarm(submit, matrix(few_seeds(work)))  # to compile, and to fill the pool of memory
    whole_s = seconds_once(farm.gpufarm, submit, matrix(list(range(work.seeds))))
    farm.gpufarm(f"{submit} --mode perf", matrix([0]))
    timings = farm.sql("SELECT time_us FROM timings WHERE run = (SELECT max(id) FROM runs)")
    cases = len(DTYPES) * len(work.shapes) * work.seeds
    return 1000 * whole_s / cases, statistics.mean(row["time_us"] for row in timings) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="on one core, not on a GPU")
    on_cpu = parser.parse_args().cpu
    workloads = ON_CPU if on_cpu else ON_GPU
    with scratch_lab() as lab:
        farm = lab.farm()
        farm.add_agent("bench")
        device = "--device cpu" if on_cpu else ""
        ours = {}
        for name, work in workloads.items():
            try:
                ours[name] = gpufarm_ms(lab, farm, work, device)
            except AssertionError as failure:
                print(f"{work.op}, {name}: {failure}", flush=True)

    torch.set_num_threads(1)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would compile a kernel for each shape
    for name, (ours_ms, call_ms) in ours.items():
        work = workloads[name]
        theirs_ms = pytorch_ms(work, "cpu" if on_cpu else "cuda")
        met = theirs_ms >= TIMES_PYTORCH * ours_ms
        print(
            f"{work.op}, {name}: gpufarm {ours_ms:.3f} ms, PyTorch {theirs_ms:.3f} ms "
            f"({theirs_ms / ours_ms:.1f} times), our kernel alone {call_ms:.3f} ms"
            + ("" if on_cpu else f": {verdict(met)}"),
            flush=True,
        )
    if len(ours) < len(workloads):
        sys.exit("fused_checks: some workloads failed")


if __name__ == "__main__":
    main()
