"""Right and wrong kernels in each framework, which test_python_cuda.py has gpufarm judge."""

import gpufarm


def test_torch(fault="none", n=512):
    import torch

    side = torch.cuda.Stream()

    def kernel(x):
        y = torch.empty_like(x)
        current = torch.cuda.current_stream()
        if fault in ("unjoined", "brief", "joined"):
            side.wait_stream(current)
        if fault in ("waits", "after_wait"):
            torch.cuda.synchronize()
        is_aside = fault in ("unjoined", "brief", "joined", "early", "waits", "after_wait")
        with torch.cuda.stream(side if is_aside else current):
            if fault == "unjoined":
                torch.cuda._sleep(1_000_000)
            rows = slice(None, -1 if fault == "stale" else None)
            torch.mul(x[rows], 0 if fault == "zeros" else 3, out=y[rows])
        if fault in ("joined", "early", "waits"):
            current.wait_stream(side)
        if fault == "input":
            x[0, 0] += 1
        if fault == "overrun" and y.storage_offset():  # only where it harms nothing
            y.as_strided((y.numel() + 1,), (1,))[-1] = 0
        return y

    x = torch.randn(n, n, device="cuda")
    for _ in range(3):  # leaves the right answer in the allocator's cache
        x * 3
    return gpufarm.check(kernel, x, plain=lambda x: x * 3)


def test_held(fault="none"):
    """A layer's weights, a kept buffer of integers, and a workspace."""
    import torch

    layer = torch.nn.Linear(64, 64, device="cuda")
    x, work = torch.randn(2, 512, 64, device="cuda")
    with torch.inference_mode():
        signs = (layer(x) > 0).long()

    @torch.inference_mode()
    def kernel():
        work.copy_(layer(x))
        rows = slice(None, -1 if fault == "stale" else None)
        signs[rows] = work[rows] > 0
        if fault == "input":
            layer.bias[0] += 1
        return {"signs": signs}

    return gpufarm.check(kernel, reference={"signs": signs.clone()}, tolerance=0, scratch=work)


def test_training(fault="none"):
    """A step with batch statistics, dropout and an optimizer, which all keep state."""
    import torch

    norm = torch.nn.BatchNorm1d(64, device="cuda")
    optimizer = torch.optim.SGD(norm.parameters(), lr=0.1)

    def kernel(x):
        optimizer.zero_grad()
        y = torch.empty_like(x).copy_(norm(x))
        if fault == "overrun" and y.storage_offset():  # only where it harms nothing
            y.detach().as_strided((y.numel() + 1,), (1,))[-1] = 0
        (y * (torch.rand(y.shape, device="cuda") > 0.5)).square().mean().backward()
        optimizer.step()
        return {"weight": norm.weight, "mean": norm.running_mean}

    def reference(x):
        y = (x - x.mean(0)) / (x.var(0, correction=0) + norm.eps).sqrt()
        gradient = 2 * (y * (torch.rand(y.shape, device="cuda") > 0.5)).square().sum(0) / y.numel()
        return {"weight": norm.weight - 0.1 * gradient, "mean": 0.1 * x.mean(0)}

    x = torch.randn(512, 64, device="cuda")
    return gpufarm.check(kernel, x, reference=reference, tolerance=1e-5, state=norm)


def test_compiled(fault="none"):
    import torch

    x = torch.randn(512, 512, device="cuda")
    kernel = torch.compile(lambda x: torch.zeros_like(x) + x * 3, backend="eager", fullgraph=True)
    return gpufarm.check(kernel, x, plain=lambda x: x * 3)


def test_cupy(fault="none"):
    import cupy

    def kernel(x):
        y = cupy.empty_like(x)
        rows = slice(None, -1 if fault == "stale" else None)
        cupy.multiply(x[rows], 3, out=y[rows])
        return y

    x = cupy.random.standard_normal((512, 512), dtype="float32")
    return gpufarm.check(kernel, x, plain=lambda x: x * 3)


def test_jax(fault="none"):
    import jax

    x = jax.random.normal(jax.random.key(0), (512, 512))
    key = jax.random.key(1)  # which has no bytes to compare
    factor = 3.0001 if fault == "factor" else 3
    return gpufarm.check(jax.jit(lambda x, _: x * factor), x, key, plain=lambda x, _: x * 3)


def test_lost_context(fault="index"):
    import torch

    x, index = torch.randn(8, device="cuda"), torch.tensor([1 << 20], device="cuda")
    return gpufarm.check(lambda x: x[index], x, reference=x[:1], tolerance=0)


def test_matmul(n=2048):
    import torch

    a, b = torch.randn(2, n, n, device="cuda", dtype=torch.float16)
    return gpufarm.check(torch.matmul, a, b, plain=lambda a, b: a @ b)


def test_on_the_host(fault="none"):
    import numpy as np

    return gpufarm.check(np.exp, np.ones(8, "float32"), reference=np.exp, tolerance=1e-6)
