"""qmatvec and attention on a card: our kernels, wrong ones, and PyTorch's."""

import numpy as np
import pytest

from support.emulations import FAULTS, Attention
from support.fused import (
    assert_a_nan_need_not_cross_the_mask,
    assert_caught,
    assert_no_alarm,
    assert_small_errors_are_caught,
    keys,
)
from support.relay import Relay, first_card

SHAPES = {"attention": ["n=70 d=16", "n=1000 d=32"], "qmatvec": ["m=16 n=160", "m=64 n=11008"]}


@pytest.fixture(scope="module")
def relay():
    with Relay(first_card()) as opened:
        yield opened


@pytest.fixture(scope="module")
def home(module_lab):
    """One home, so that each kernel is compiled once."""
    return module_lab.home("home")


def last_results(home):
    return home.sql("SELECT * FROM results WHERE run = (SELECT max(id) FROM runs) ORDER BY id")


@pytest.mark.parametrize("suite", ["quant", "attention-variants", "edge-fused"])
def test_a_suite_passes(home, suite):
    home.gpufarm("run", suite)
    statuses = [result["status"] for result in last_results(home)]
    assert statuses.count("pass") > 0.9 * len(statuses)


def test_only_atomics_change_the_bits(home):
    home.gpufarm("run qmatvec n=4096 atomics=no,yes repeat=10")
    methods = {"atomics" in row["case_key"]: row["method"] for row in last_results(home)}
    assert "the same bits in 10 runs" in methods[False]
    assert "different results in 10 runs" in methods[True]


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_a_planted_fault_is_caught_in_the_right_outputs(relay, fault):
    assert_caught(relay, fault, SHAPES)


def test_small_errors_are_caught(relay):
    assert_small_errors_are_caught(relay)


def test_a_nan_need_not_cross_the_mask(relay):
    assert_a_nan_need_not_cross_the_mask(relay)


def pytorch_attention(backend):
    torch = pytest.importorskip("torch")
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("PyTorch's fused kernels for every dtype start at sm_80")
    dtypes = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
    kernels = torch.nn.attention

    def attend(case):
        def on_card(x):
            return torch.tensor(x, device="cuda")[None].to(dtypes[case.text("dtype")])

        q, k, v = (on_card(case.operand(name)).requires_grad_() for name in "qkv")
        do = on_card(case.operand("do"))
        options = {"scale": float(case.text("gain")) / np.sqrt(q.shape[-1])}
        if case.text("mask") in ("window", "sparse"):
            options["attn_mask"] = on_card(Attention().mask(case, *q.shape[1:3], k.shape[2]))
        with kernels.sdpa_kernel(getattr(kernels.SDPBackend, backend)):
            o = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=case.text("mask") == "causal", **options
            )
        outputs = zip(
            ["o", "dq", "dk", "dv"], [o, *torch.autograd.grad(o, (q, k, v), do)], strict=True
        )
        return {name: x.detach().float().cpu().numpy() for name, x in outputs}

    return attend


@pytest.mark.parametrize(
    ("backend", "dtypes", "masks"),
    [
        ("FLASH_ATTENTION", ["f16", "bf16"], ["dense", "causal"]),
        ("EFFICIENT_ATTENTION", ["f32", "f16", "bf16"], ["dense", "causal", "window", "sparse"]),
        ("CUDNN_ATTENTION", ["f16", "bf16"], ["dense", "causal"]),
        ("MATH", ["f32"], ["dense", "causal"]),
    ],
)
def test_pytorch_passes(relay, backend, dtypes, masks):
    shapes = ["n=49 d=32 heads=3", "n=333 d=128", "n=2048 d=64"]
    inputs = ["gain=1", "gain=8", "gain=64", "gain=1e-30"]  # with 0, flash gives NaN
    inputs += [f"input={name}" for name in ("uniform", "ones", "exact", "constant", "graded")]
    cases = keys("attention", shapes, inputs, dtype=dtypes, mask=masks)
    results = assert_no_alarm(relay, pytorch_attention(backend), cases)
    scores = [(o["score"], key, o["name"]) for key, r in results.items() for o in r["outputs"]]
    print(f"{backend}: {len(cases)} cases; the highest scores:", *sorted(scores)[-5:], sep="\n")
