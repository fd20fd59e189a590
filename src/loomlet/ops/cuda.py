"""The path for bf16 on a CUDA GPU: fused attention, and the rest of a block compiled from its plain definition."""

import shutil
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from loomlet.packing import Pack

from . import plain
from .noise import Dropout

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
        torch.cuda.manual_seed(dropout.seed)
    bounds = pack.offsets.int(), memory_pack.offsets.int(), pack.longest, memory_pack.longest
    return flash(q, k, v, *bounds, dropout.rate, causal, False)[0].flatten(1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, activation: str | None) -> Tensor:
    """Logits keep their fp32 sums: GPT-2's are near -100, where bf16 counts in halves."""
    if dtype != torch.float32 or activation or torch.is_grad_enabled():
        return plain.linear(x, weight, bias, dtype, activation)
    sums = torch.mm(x.bfloat16(), weight.bfloat16().T, out_dtype=torch.float32)
    return sums if bias is None else sums + bias


def _centred_loss(x: Tensor, weight: Tensor, *others: Any) -> Tensor:
    """What all rows share moves every logit alike, and would cost them their precision."""
    return plain.output_loss(x, weight - weight.mean(0), *others)


@cache
def compiler(function: Callable[..., Any]) -> Callable[..., Any]:
    """Triton needs a C compiler, and without one the function stays as it is."""
    if not find_spec("triton") or not (shutil.which("gcc") or shutil.which("clang")):
        return function
    return torch.compile(function, dynamic=True)


def _compiled_in_training(function: Callable[..., Any]) -> Callable[..., Any]:
    """A seed goes in as a tensor, or each new one would be compiled for. Running a model never waits to compile."""

    def run(*arguments: Any) -> Any:
        if not torch.is_grad_enabled():
            return function(*arguments)
        traced = (x._replace(seed=torch.tensor(x.seed)) if isinstance(x, Dropout) else x for x in arguments)  # type: ignore[arg-type]
        return compiler(function)(*traced)

    return run


torch.compiler.assume_constant_result(plain.working_dtype)  # on this path it is always bf16
add_norm = _compiled_in_training(plain.add_norm)
feed_forward = _compiled_in_training(plain.feed_forward)
output_loss = _compiled_in_training(_centred_loss)
