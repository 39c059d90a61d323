"""Waiting for a condition. Limits are generous: they only end a test that has already failed."""

import time

PATIENCE_S = 120
# Most conditions start a program, so a long wait asks less often and leaves the cores to others.
LEAST_PAUSE_S, MOST_PAUSE_S, PAUSE_GROWTH = 0.02, 0.25, 1.3


def wait_for(condition, what, timeout_s=PATIENCE_S):
    """Returns the first true value of `condition()`. `what` completes "gave up waiting for"."""
    deadline = time.monotonic() + timeout_s
    pause_s = LEAST_PAUSE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what} after {timeout_s} s")
        time.sleep(pause_s)
        pause_s = min(pause_s * PAUSE_GROWTH, MOST_PAUSE_S)
    return value
