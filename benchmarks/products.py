"""Loomlet's matrix products beside oneDNN's, on the shapes of training, in GFLOP/s.

    python benchmarks/products.py

Each figure is the best of 20, for a layer's three products: forward, input gradient and weight gradient.
oneDNN gets its operands ready in the working precision and in the layout that it takes.
"""

import time
from collections.abc import Callable

import torch

from loomlet.config.hardware import Hardware
from loomlet.ops.cpu.products import matmul
from loomlet.runtime.choice import choose

TOKENS = 2048


def seconds(product: Callable[[], object]) -> float:
    started = time.perf_counter()
    product()
    return time.perf_counter() - started


def compare(inputs: int, outputs: int, dtype: torch.dtype) -> str:
    x, d_out = torch.randn(TOKENS, inputs, dtype=dtype), torch.randn(TOKENS, outputs, dtype=dtype)
    weight, d_weight = torch.randn(2, outputs, inputs)
    operands = [
        (a.to(dtype).contiguous(), b.to(dtype).contiguous())
        for a, b in ((x, weight), (d_out, weight.T), (d_out.T, x.T))
    ]

    def ours() -> object:
        return matmul(x, weight.T), matmul(d_out, weight), matmul(d_out.T, x, out=d_weight)

    def onednn() -> object:
        return [torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "") for a, b in operands]

    times = [(seconds(ours), seconds(onednn)) for _ in range(20)]
    rates = [6 * TOKENS * inputs * outputs / min(side) / 1e9 for side in zip(*times, strict=True)]
    return f"{inputs:>4} → {outputs:<5} Loomlet {rates[0]:4.0f}  oneDNN {rates[1]:4.0f}"


def main() -> None:
    for precision in dict.fromkeys([choose(Hardware(device="cpu"), training=True).reasons["precision"][0], "fp32"]):
        engine = choose(Hardware(device="cpu", precision=precision)).ready()
        with engine.running():
            for shape in (128, 128), (128, 512), (256, 1024), (256, 8000):
                print(precision, compare(*shape, engine.dtype))


if __name__ == "__main__":
    main()
