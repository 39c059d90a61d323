"""The oracle's kernels for older cards, which a newer one would otherwise never run."""

import pytest

from support.emulations import FAULTS, Attention, transposed, typical
from support.fused import assert_caught, assert_no_alarm, assert_small_errors_are_caught, keys
from support.relay import Relay, first_card

MAJORS = {"P100 and T4": 6, "A100": 8}


@pytest.fixture(scope="module", params=MAJORS)
def relay(request):
    with Relay(first_card(), MAJORS[request.param]) as opened:
        yield opened


def test_a_right_attention_passes(relay):
    shapes = ["m=70 n=131 d=72 heads=2", "m=5 n=1100 d=9"]
    masks = ["dense", "causal", "window", "sparse"]
    cases = keys("attention", shapes, dtype=["f32", "f16", "bf16"], mask=masks)
    assert_no_alarm(relay, Attention(), cases)


def test_a_wrong_attention_fails(relay):
    for fault in FAULTS:
        if fault.case.startswith("attention"):
            assert_caught(relay, fault, {"attention": ["n=70 d=16"]})
    assert_small_errors_are_caught(relay)


def nudged_gemm(place):
    def multiply(case):
        c = (case.operand("a") @ case.operand("b"))[0]
        if place:
            c[place] += 0.05 * typical(c)
        return {"c": transposed(c)}

    return multiply


def test_one_element_of_a_screened_bf16_product_is_found(relay):
    key = "gemm dtype=bf16 m=1283 n=1061 k=131"
    assert relay.judge(key, nudged_gemm(None))["status"] == "pass"
    for place in [(1282, 33), (256, 1060), (700, 515)]:
        assert relay.judge(key, nudged_gemm(place))["reason"].startswith("c: 1 of "), place
