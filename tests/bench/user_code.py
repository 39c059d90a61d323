"""What one more case costs in a warm interpreter or plugin, beside a hand-written PyTorch check."""

import time
from datetime import datetime

import torch
from measure import scratch_lab

from support.building import EXAMPLES, plugin

CASES = 200
ROWS, COLS = 64, 1000
SOFTMAX = f"""
import gpufarm, torch

def test_softmax():
    x = torch.randn({ROWS}, {COLS}, device="cuda")
    plain = lambda x: x.exp() / x.exp().sum(-1, True)
    return gpufarm.check(lambda x: x.softmax(-1), x, plain=plain)
"""


def by_hand_ms():
    def check(seed):
        torch.manual_seed(seed)
        x = torch.randn(ROWS, COLS, device="cuda")
        torch.testing.assert_close(x.softmax(-1), x.double().softmax(-1).float())

    check(0)
    start = time.perf_counter()
    for seed in range(CASES):
        check(seed)
    return 1e3 * (time.perf_counter() - start) / CASES


def warm_case_ms(home, *words):
    """From the first result to the last, which leaves the start out."""
    home.gpufarm("run", *words, f"seed=0..{CASES}")
    rows = home.sql("SELECT finished_at FROM results ORDER BY 1")
    times = [datetime.fromisoformat(row["finished_at"].rstrip("Z")) for row in rows]
    return 1e3 * (times[-1] - times[0]).total_seconds() / (len(times) - times.count(times[0]))


def main():
    print(f"{ROWS} x {COLS} f32, ms a case", flush=True)
    with scratch_lab() as lab:
        library = plugin(EXAMPLES / "rmsnorm.cu", lab.path / "librmsnorm.so")
        print(f"plugin: {warm_case_ms(lab.home('c'), library, f'cols={COLS}'):.2f}", flush=True)
        test = lab.write("t.py", SOFTMAX)
        print(f"Python test: {warm_case_ms(lab.home('python'), test):.2f}", flush=True)
    print(f"assert_close by hand: {by_hand_ms():.2f}")


if __name__ == "__main__":
    main()
