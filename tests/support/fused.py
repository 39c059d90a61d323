"""The checks of qmatvec's and attention's limits that every device must pass."""

import itertools
import re

import numpy as np

from support.emulations import Attention, Qmatvec, blas, in_f16, typical
from support.relay import failing_outputs

# A case whose limits would allow any output says so, and is no alarm.
ACCEPTED = ("pass", "unsupported")


def keys(start, *phrases, **axes):
    """Every combination of one phrase from each list and one value of each axis."""
    words = [[f"{name}={value}" for value in axis] for name, axis in axes.items()]
    choices = itertools.product([start], *phrases, *words)
    return [" ".join(" ".join(choice).split()) for choice in choices]


def assert_no_alarm(relay, implementation, cases):
    results = {key: relay.judge(key, implementation) for key in cases}
    alarms = [f"{key}: {r}" for key, r in results.items() if r["status"] not in ACCEPTED]
    assert not alarms, "\n".join(alarms)
    passes = sum(result["status"] == "pass" for result in results.values())
    assert passes > 0.8 * len(cases)
    return results


def assert_caught(relay, fault, shapes):
    """`shapes` has a list of phrases for each operation."""
    for key in keys(fault.case, shapes[fault.case.split()[0]], dtype=fault.dtypes):
        result = relay.judge(key, fault.implementation)
        assert (result["status"], failing_outputs(result)) == ("fail", fault.outputs), (key, result)
        assert result["reason"].split(":")[0] in fault.outputs


def share_caught(relay, key, implementation, name):
    """Of an output's elements, when each is off by 5% of a typical one. Limits do not depend on the
    output, so each is judged as it would be alone."""

    def spoil(case):
        outputs = implementation(case)
        signs = np.random.default_rng(0).choice([-1, 1], outputs[name].shape)
        return {**outputs, name: outputs[name] + 0.05 * typical(outputs[name]) * signs}

    wrong, elements = re.match(
        rf"{name}: (\d+) of (\d+)", relay.judge(key, spoil)["reason"]
    ).groups()
    return int(wrong) / int(elements)


def assert_small_errors_are_caught(relay):
    """The rest of a bf16 output are its largest elements, and those with the largest terms."""
    for dtype, least in (("f32", 1), ("f16", 1), ("bf16", 0.96)):
        for name in ("o", "dq", "dk", "dv"):
            key = f"attention dtype={dtype} n=256"
            assert share_caught(relay, key, Attention(), name) >= least, (key, name)
        key = f"qmatvec dtype={dtype} m=512 n=1024"
        assert share_caught(relay, key, Qmatvec(blas), "y") >= max(least, 0.99), key
    assert relay.judge("qmatvec dtype=f16 n=128", Qmatvec(in_f16))["status"] == "fail"


def assert_a_nan_need_not_cross_the_mask(relay):
    side = 7

    def confine(case):
        """Only the NaN's own query, and the keys of its window, get one."""
        outputs, q = Attention()(case), case.operand("q")
        (row,) = np.flatnonzero(np.isnan(q[0]).any(-1))
        clean = Attention()(WithoutNans(case))
        window = slice(row // side * side, (row // side + 1) * side)
        for name, rows in (("o", row), ("dq", row), ("dk", window), ("dv", window)):
            clean[name][0, rows] = outputs[name][0, rows]
        return clean

    for key in keys(
        f"attention n=40 d=8 input=nan mask=window window={side}", dtype=["f32", "f16"]
    ):
        assert relay.judge(key, confine)["status"] == "pass", key


class WithoutNans:
    def __init__(self, case):
        self.case, self.text, self.integer = case, case.text, case.integer

    def operand(self, name):
        return np.nan_to_num(self.case.operand(name))
