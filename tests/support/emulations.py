"""Other people's attention and qmatvec kernels, emulated in NumPy: right ones that round in other
places than ours do, and wrong ones. Each is an implementation for support.relay."""

from dataclasses import dataclass

import numpy as np

from support.relay import rounded

LOG2_E = np.float32(1 / np.log(2))


def transposed(x):
    return x.swapaxes(-1, -2)


def typical(x):
    return np.sqrt(np.mean(np.square(x)))


def toward_zero(x):
    nearest = x.astype(np.float32)
    return np.where(abs(nearest) > abs(x), np.nextafter(nearest, np.float32(0)), nearest)


def stepwise(terms_at_once, round_sum):
    """A product `total + a @ b` whose sum is rounded after each few terms."""

    def multiply(a, b, total=0):
        a, b = a.astype(np.float64), b.astype(np.float64)
        for first in range(0, a.shape[-1], terms_at_once):
            terms = slice(first, first + terms_at_once)
            total = round_sum(total + a[..., terms] @ b[..., terms, :])
        return total

    return multiply


def blas(a, b, total=0):
    return total + a @ b


def tf32(a, b, total=0):
    eleven_bits = np.uint32(0xFFFFE000)
    a, b = ((x.view(np.uint32) + np.uint32(0x1000) & eleven_bits).view(np.float32) for x in (a, b))
    return total + a @ b


one_by_one = stepwise(1, np.float32)
tensor_core = stepwise(4, toward_zero)
in_f16 = stepwise(1, lambda x: rounded(x, "f16"))


def approximate_exp2(x):
    """Two ulps off, up or down as the argument's bits have it, with subnormals flushed."""
    error = np.where(x.view(np.uint32) & 1, np.float32(2**-22), np.float32(-(2**-22)))
    return np.where(x < -126, np.float32(0), np.exp2(x) * (1 + error))


@dataclass
class Attention:
    """FlashAttention: P and dS are rounded to the dtype, and D is taken from the rounded o."""

    multiply: object = blas
    tile: int = 64
    scales_q: bool = False  # q is scaled, and rounded again, before the first product
    normalises_first: bool = False  # P is divided by its sum before it is rounded
    fault: str = ""

    def __call__(self, case):
        dtype = case.text("dtype")
        q, k, v, do = (case.operand(name) for name in ("q", "k", "v", "do"))
        scale = np.float32(float(case.text("gain")) / np.sqrt(q.shape[-1]))
        if self.scales_q:
            scores = self.multiply(rounded(q * (scale * LOG2_E), dtype), transposed(k))
        else:
            scores = self.multiply(q, transposed(k)) * (scale * LOG2_E)
        scores = scores + self.mask(case, *scores.shape) * LOG2_E
        o, log_sum = self.forward(scores, v, dtype)

        p = np.where(scores == -np.inf, np.float32(0), approximate_exp2(scores - log_sum))
        dp = self.multiply(do, transposed(v))
        mean = (do * rounded(o, dtype)).sum(-1, keepdims=True)
        ds = rounded(p * (dp - mean), dtype)
        ds_of_q = rounded(p * dp, dtype) if self.fault == "dq lacks the row correction" else ds
        outputs = {
            "o": o,
            "dq": self.multiply(ds_of_q, k) * scale,
            "dk": self.multiply(transposed(ds), q) * scale,
            "dv": self.multiply(transposed(rounded(p, dtype)), do),
        }
        return self.spoil(outputs, p, do)

    def mask(self, case, matrices, m, n):
        """What is added to the scores."""
        kind, row, col = case.text("mask"), np.arange(m)[:, None], np.arange(n)
        head = np.arange(matrices)[:, None, None] % case.integer("heads")
        bias, seen = np.float32(0), np.ones((m, n), bool)
        if kind == "causal":
            seen = col <= row + n - m + (self.fault == "the causal mask is off by one")
        elif kind == "window":
            side, table = case.integer("window"), case.operand("bias")
            table = transposed(table) if self.fault == "the bias is transposed" else table
            bias, seen = table[head, row % side, col % side], row // side == col // side
        elif kind == "sparse":
            side = case.integer("block")
            seen = case.operand("blocks")[head, row // side, col // side] != 0
        if self.fault == "the last key is dropped":
            seen = seen & (col < n - 1)
        return np.where(seen, bias, np.float32("-inf"))

    def forward(self, scores, v, dtype):
        top = np.full((*scores.shape[:2], 1), np.float32("-inf"))
        total, o = np.float32(0), np.float32(0)
        tile = scores.shape[-1] if self.normalises_first else self.tile
        for first in range(0, scores.shape[-1], tile):
            part = scores[..., first : first + tile]
            old_top, top = top, np.maximum(top, part.max(-1, keepdims=True))
            shift = np.where(top == -np.inf, np.float32(0), top)
            p, shrink = approximate_exp2(part - shift), np.exp2(old_top - shift)
            total = total * shrink + np.cumsum(p, -1, np.float32)[..., -1:]
            if self.normalises_first:
                p = np.where(total == 0, p, p / total)
            if self.fault != "o is not rescaled":
                o = o * shrink
            o = self.multiply(rounded(p, dtype), v[:, first : first + tile], o)
        if not self.normalises_first:
            o = np.where((total == 0) & (self.fault != "an empty row is 0 / 0"), o, o / total)
        return o, top + np.log2(total)

    def spoil(self, outputs, p, do):
        if self.fault == "dv lacks the last query":
            outputs["dv"] = transposed(p[:, :-1]) @ do[:, :-1]
        elif self.fault == "dk is never written":
            del outputs["dk"]
        elif self.fault == "one element of dk is off by a tenth":
            outputs["dk"][-1, -1, -1] += typical(outputs["dk"]) / 10
        return outputs


@dataclass
class Qmatvec:
    """Dequantizes the weights to the narrowest type allowed, and sums in order."""

    multiply: object = one_by_one
    factors_zero: bool = False  # weights are scale * level - scale * zero, each rounded
    rounds_levels: bool = False  # and scale * level is rounded too, for lack of a fused operation
    fault: str = ""

    def __call__(self, case):
        x, in_half = case.operand("x")[..., 0], case.text("compute") == "f16"
        narrow = "f16" if in_half else case.text("dtype")
        weights, x, n = self.weights(case, x.shape[1], narrow), rounded(x, narrow), x.shape[1]
        run = (case.integer("run") or n) if in_half else n
        atomics, out = case.text("atomics") == "yes", case.text("out")
        part, y = 128 if atomics else n, np.float32(0)
        for first in reversed(range(0, n, part)):
            total, end = np.float32(0), min(first + part, n)
            for start in range(first, end, run):
                terms = slice(start, min(start + run, end))
                multiply = in_f16 if in_half else self.multiply
                total = total + multiply(x[:, terms], weights[:, terms].T)
            y = rounded(y + rounded(total, out), out)
        return {"y": y}

    def weights(self, case, n, narrow):
        bits, size = case.integer("bits"), case.integer("group") or n
        words = np.ascontiguousarray(case.operand("a")[0])
        stream = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")[:, : n * bits]
        if self.fault == "a level that straddles two words loses its top":
            position = np.arange(n * bits)
            stream = stream * (position // 32 == position // bits * bits // 32)
        levels = stream.reshape(-1, n, bits) @ (1 << np.arange(bits)).astype(np.float32)
        group = np.arange(n) // size
        if self.fault == "a group's first weight has the previous scale":
            group = np.maximum(np.arange(n) - 1, 0) // size
        scales, zeros = case.operand("scales")[0][:, group], case.operand("zeros")[0][:, group]
        zeros = zeros.astype(np.float32) + (self.fault == "the zero point is off by one")
        if self.fault == "the last group is dropped":
            scales = scales * (group < group[-1])
        if self.factors_zero:
            scaled = rounded(scales * levels, narrow) if self.rounds_levels else scales * levels
            return rounded(scaled - rounded(scales * zeros, narrow), narrow)
        return rounded(scales * (levels - zeros), narrow)


RIGHT_ATTENTIONS = {
    "flash": Attention(),
    "tensor cores": Attention(tensor_core, tile=128),
    "q scaled first": Attention(scales_q=True, tile=16),
    "textbook": Attention(one_by_one, normalises_first=True),
}
RIGHT_QMATVECS = {
    "in order": Qmatvec(),
    "zero point apart": Qmatvec(factors_zero=True),
    "three roundings": Qmatvec(factors_zero=True, rounds_levels=True),
}

ALL = {"o", "dq", "dk", "dv"}
EVERY_DTYPE = ("f32", "f16", "bf16")


@dataclass
class Fault:
    implementation: object
    case: str
    dtypes: tuple
    outputs: set  # those that must fail; the others must pass

    def __str__(self):
        return f"{self.case.strip()}: {self.implementation.fault}"


def _attention(fault, words, outputs, dtypes=EVERY_DTYPE, **options):
    return Fault(Attention(fault=fault, **options), f"attention {words}", dtypes, outputs)


def _qmatvec(fault, words, dtypes=EVERY_DTYPE, **options):
    return Fault(Qmatvec(fault=fault, **options), f"qmatvec {words}", dtypes, {"y"})


FAULTS = [
    _attention("dq lacks the row correction", "", {"dq"}),
    _attention("dq lacks the row correction", "mask=sparse block=16", {"dq"}),
    _attention("the causal mask is off by one", "mask=causal", ALL),
    _attention("the bias is transposed", "mask=window", ALL),
    _attention("the last key is dropped", "", ALL),
    _attention("o is not rescaled", "", {"o", "dq", "dk"}),
    _attention("an empty row is 0 / 0", "mask=sparse block=32 density=0.02", {"o", "dq", "dk"}),
    _attention("dv lacks the last query", "", {"dv"}),
    _attention("dk is never written", "", {"dk"}),
    _attention("one element of dk is off by a tenth", "", {"dk"}),
    _attention("products are in TF32", "", ALL, ["f32"], multiply=tf32),
    _attention("sums are in f16", "", ALL, ["f32"], multiply=in_f16),
    _qmatvec("the last group is dropped", "group=32"),
    _qmatvec("the last group is dropped", "compute=f16", ["f32", "f16"]),
    _qmatvec("a level that straddles two words loses its top", "bits=3"),
    _qmatvec("a group's first weight has the previous scale", "group=32"),
    _qmatvec("the zero point is off by one", "bits=8", ["f32", "f16"]),
    _qmatvec("sums are in f16", "", ["f32"], multiply=in_f16),
]
