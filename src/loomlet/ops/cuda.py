"""The path for bf16 on a CUDA GPU: fused attention, and the rest of a block compiled from its plain definition."""

import shutil
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from loomlet.packing import Pack

from . import plain
from .dropout import Dropout
from .engines import engine

WIDEST_HEAD = 192
flash = torch.ops.aten._flash_attention_forward  # the public `varlen_attn` calls this, and offers no dropout


def __getattr__(name: str) -> Any:
    return getattr(plain, name)


def attend(
    x: Tensor, pack: Pack, memory: Tensor | None, memory_pack: Pack, heads: int, causal: bool, dropout: Dropout
) -> Tensor:
    """FlashAttention over the packed sequences, for the sizes of head that it takes. It draws its own dropout."""
    parts = x.chunk(3, 1) if memory is None else (x, *memory.chunk(2, 1))
    q, k, v = (part.unflatten(1, (heads, -1)) for part in parts)
    if q.shape[2] % 8 or q.shape[2] > WIDEST_HEAD:
        return plain.attend(x, pack, memory, memory_pack, heads, causal, dropout)
    if dropout.rate:
        torch.cuda.manual_seed(int(dropout.seed))
    bounds = pack.offsets.int(), memory_pack.offsets.int(), pack.longest, memory_pack.longest
    return flash(q, k, v, *bounds, dropout.rate, causal, False)[0].flatten(1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, fp32: bool, activation: str | None) -> Tensor:
    """Logits keep their fp32 sums: GPT-2's are near -100, where bf16 counts in halves."""
    if not fp32 or activation or torch.is_grad_enabled():
        return plain.linear(x, weight, bias, fp32, activation)
    sums = torch.mm(x.bfloat16(), weight.bfloat16().T, out_dtype=torch.float32)
    return sums if bias is None else sums + bias


def output_loss(
    x: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float, consistency: float, scale: float
) -> Tensor:
    return scale * _loss(x, weight, bias, labels, smoothing, consistency)


@cache
def compiler(function: Callable[..., Any]) -> Callable[..., Any]:
    """Triton needs a C compiler, and without one the function stays as it is."""
    if not find_spec("triton") or not (shutil.which("gcc") or shutil.which("clang")):
        return function
    return torch.compile(function, dynamic=False)


def _compiled_in_training(function: Callable[..., Any]) -> Callable[..., Any]:
    """For any number of tokens and any seed, but for one width. Running a model never waits to compile."""

    def traceable(x: Any) -> Any:
        if isinstance(x, Dropout) and x.rate:
            return x._replace(seed=torch.full((), int(x.seed), device=engine().device))
        if isinstance(x, Tensor) and not isinstance(x, nn.Parameter):
            torch._dynamo.maybe_mark_dynamic(x, 0)
        return x

    def run(*arguments: Any) -> Any:
        if not torch.is_grad_enabled():
            return function(*arguments)
        with torch._dynamo.config.patch(recompile_limit=64):  # a model needs about four, and a program may train many
            return compiler(function)(*map(traceable, arguments))

    return run


@_compiled_in_training
def _loss(x: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, *rule: float) -> Tensor:
    """What all rows of the weight share moves every logit alike, and would cost them their precision.

    The fast products need a count of rows that is a multiple of 8, which GPT-2's 50,257 is not.
    """
    table = F.pad(weight - weight.detach().mean(0), (0, 0, 0, -len(weight) % 64))
    logits = plain.linear(x, table, None, True, None)[:, : len(weight)]
    return plain.logit_loss(logits if bias is None else logits + bias, labels, *rule)


torch.compiler.assume_constant_result(plain.working_dtype)  # on this path it is always bf16
add_norm = _compiled_in_training(plain.add_norm)
feed_forward = _compiled_in_training(plain.feed_forward)
