"""Has the real harness judge an implementation that is written in Python (tests/relay/relay.c)."""

import json
import subprocess

import numpy as np

from support.paths import PREFIX

STORED_AS = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": np.uint16,
    "i8": np.int8,
    "i32": np.int32,
}


def rounded(x, dtype):
    """The nearest numbers of a dtype, as floats."""
    x = np.asarray(x, np.float32)
    if dtype != "bf16":
        return x.astype(STORED_AS[dtype]).astype(np.float32)
    bits = x.view(np.uint32)
    nearest = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)
    return np.where(np.isnan(x), np.float32("nan"), nearest.astype(np.uint32).view(np.float32))


def first_card():
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).split()[0]


class Relay:
    """One harness, on the CPU or on the card with a UUID, which may pose as an older one."""

    def __init__(self, device="cpu", major=None):
        command = [PREFIX / "tests/relay/relay", device, *([str(major)] if major else [])]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
        assert self._process.returncode == 0

    def judge(self, key, implementation):
        """The result of a case. The implementation is given this relay, and returns its outputs."""
        answer = self._ask(key)
        if answer == "run":
            with np.errstate(all="ignore"):
                outputs = implementation(self)
            for name, values in outputs.items():
                self._write(name, values)
            answer = self._ask("done")
        return json.loads(answer)

    def text(self, name):
        return self._ask(f"text {name}")

    def integer(self, name):
        return int(self.text(name))

    def operand(self, name):
        """An array of (batch, rows, columns); real numbers come as floats."""
        dtype, batch, rows, cols, row_stride = self._ask(f"read {name}").split()
        batch, rows, cols, stored = int(batch), int(rows), int(cols), np.dtype(STORED_AS[dtype])
        data = self._process.stdout.read(batch * rows * cols * stored.itemsize)
        values = np.frombuffer(data, stored)
        if dtype == "bf16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        elif dtype == "f16":
            values = values.astype(np.float32)
        if row_stride == "1":
            return values.reshape(batch, cols, rows).transpose(0, 2, 1)
        return values.reshape(batch, rows, cols)

    def _write(self, name, values):
        dtype = self.text("out" if name == "y" else "dtype")
        with np.errstate(over="ignore"):
            values = rounded(values, dtype)
        stored = values.view(np.uint32) >> 16 if dtype == "bf16" else values
        self._process.stdin.write(f"write {name}\n".encode())
        self._process.stdin.write(stored.astype(STORED_AS[dtype]).tobytes())

    def _ask(self, line):
        self._process.stdin.write(f"{line}\n".encode())
        self._process.stdin.flush()
        return self._process.stdout.readline().decode().strip()


def failing_outputs(result):
    return {output["name"] for output in result["outputs"] if not output["score"] <= 1}
