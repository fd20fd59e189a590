"""The operations that models are made of. This is the one place that picks a kernel or its plain twin.

Weights and the residual stream are fp32; what goes into and out of products has the engine's precision.
A `dropout` is a rate, and applies only inside `noise(...)`.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from loomlet.packing import Pack, Reach

from . import cpu, plain
from .beams import Beams
from .engine import Engine, engine
from .noise import draw, noise, same_noise
from .plain import AdamRule, Move, Tensors
from .quantised import Quantised

__all__ = ["AdamRule", "Beams", "Engine", "Move", "Quantised", "engine", "noise", "same_noise"]

Weight = Tensor | Quantised


def _path() -> ModuleType:
    path = engine().path
    return cpu if path == "kernels" else plain if path == "plain" else import_module(".cuda", __name__)


def embed(ids: Tensor, table: Tensor, scale: float = 1.0, onto: Tensor | None = None) -> Tensor:
    """scale · table[ids] + onto, [T] -> fp32 [T, D]."""
    return _path().embed(ids, table, scale, onto)


def drop(x: Tensor, dropout: float) -> Tensor:
    mask = draw(dropout)
    return _path().drop(x, mask) if mask.rate else x


def add_norm(
    stream: Tensor | None, branch: Tensor, gain: Tensor, bias: Tensor, eps: float, dropout: float, norm_first: bool
) -> tuple[Tensor, Tensor]:
    """The residual step, with s = stream + Drop(branch). Gives the new stream and the next sublayer's input.

    That input is LN(s). The stream is s if `norm_first`, and LN(s) otherwise.
    """
    return _path().add_norm(stream, branch, gain, bias, eps, draw(dropout), norm_first)


def linear(x: Tensor, weight: Weight, bias: Tensor | None, dtype: torch.dtype | None = None,
           activation: str | None = None) -> Tensor:  # fmt: skip
    """activation(x @ weight.T + bias). `Quantised` weights hold their own bias, and give no gradient."""
    if isinstance(weight, Quantised):
        return _path().integer_linear(x, weight, dtype or engine().dtype, activation)
    return _path().linear(x, weight, bias, dtype or engine().dtype, activation)


def feed_forward(
    x: Tensor, up: Weight, up_bias: Tensor, down: Weight, down_bias: Tensor, activation: str, dropout: float
) -> Tensor:
    """down(Drop(activation(up(x)))), [T, D] -> [T, D]."""
    if isinstance(up, Quantised):
        return linear(linear(x, up, None, activation=activation), down, None)
    return _path().feed_forward(x, up, up_bias, down, down_bias, activation, draw(dropout))


def repeated(weight: Tensor, bias: Tensor, activation: str | None = None) -> Callable[[Tensor], Tensor]:
    """A linear layer for the many small steps of one recurrent pass."""
    return _path().repeated(weight, bias, activation)


def cell(kind: str, inputs: Tensor, hidden: Tensor, state: Tensor, clip: float) -> tuple[Tensor, Tensor]:
    """One step of an "lstm" or a "gru", from the projections of its input and of its last output, in PyTorch's order.

    Gives the output and the new fp32 state, [R, D]. An LSTM's stays within ±`clip`.
    """
    return _path().cell(kind, inputs, hidden, state, clip)


def attend(
    x: Tensor,
    pack: Pack,
    heads: int,
    dropout: float,
    *,
    causal: bool = False,
    memory: tuple[Tensor, Pack] | None = None,
) -> Tensor:
    """Multi-head attention within each sequence, giving [T, D].

    `x` is queries, keys and values side by side, [T, 3D]; or queries alone, with a memory of [S, 2D].
    """
    keys_values, memory_pack = memory or (None, pack)
    return _path().attend(x, pack, keys_values, memory_pack, heads, causal, draw(dropout))


def remember(cache: Tensor, slots: Tensor, qkv: Tensor) -> None:
    """Put the keys and values, which end each row of `qkv`, in those slots of [slots, 2D]."""
    _path().remember(cache, slots, qkv)


def attend_cached(q: Tensor, cache: Tensor, reach: Reach, heads: int) -> Tensor:
    """Attention of one query a row, [R, D], over keys and values kept in [slots, 2D]. No gradient."""
    return _path().attend_cached(q, cache, reach, heads)


def output_loss(x: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, *, smoothing: float = 0.0,
                consistency: float = 0.0, scale: float = 1.0) -> Tensor:  # fmt: skip
    """scale · the summed cross-entropy of the logits `linear(x)`, smoothed as PyTorch defines it.

    With `consistency`, the halves of `x` are the same tokens under two dropout draws, and that much of
    KL(p‖q) + KL(q‖p) between them is added (R-Drop; Liang et al. 2021).
    """
    return _path().output_loss(x, weight, bias, labels, smoothing, consistency, scale)


def likeliest(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's highest log-probabilities, best first, and their ids: fp32 [R, V] -> two of [R, count]."""
    return _path().likeliest(logits, count)


def extend_beams(beams: Beams, gains: Tensor, ids: Tensor, priorities: Tensor | None = None) -> None:
    """Give each sentence the best of the tokens on offer, [R, count], to its live hypotheses. It uses up `gains`.

    The best are the likeliest, or else those with the highest `priorities`, [R · count].
    """
    beams.length += 1
    added = _path().extend_beams(beams, gains, ids, priorities)
    beams.live = slice(beams.live.stop, beams.live.stop + added)


def likelihoods(logits: Tensor, labels: Tensor) -> Tensor:
    """The log-probability of each row's label: fp32 [R, V] -> [R]. No gradient."""
    return _path().likelihoods(logits, labels)


def sample(logits: Tensor, draws: Tensor, temperature: float, top_k: int | None, top_p: float) -> Tensor:
    """A token for each row of fp32 [R, V], by a uniform draw from [0, 1) for each.

    It is one of the `top_k` likeliest, and of the fewest among those that hold `top_p` of their probability.
    Tokens that tie stay or go together.
    """
    return _path().sample(logits, draws, temperature, min(top_k or logits.shape[1], logits.shape[1]), top_p)


def adam(weights: Tensors, averages: Tensors, gradients: Tensors, firsts: Tensors, seconds: Tensors, rule: AdamRule,
         move: Move) -> None:  # fmt: skip
    """One step of Adam, AdamW or Adamax, in place."""
    _path().adam(weights, averages, gradients, firsts, seconds, rule, move)


def nesterov(gradients: Tensors, momenta: Tensors, gradient_scale: float, beta: float, outs: Tensors) -> None:
    """Add each gradient to its momentum, and write the look-ahead directions to `outs`."""
    _path().nesterov(gradients, momenta, gradient_scale, beta, outs)


def descend(weights: Tensors, averages: Tensors, directions: Tensors, move: Move) -> None:
    _path().descend(weights, averages, directions, move)


def orthogonalise(x: Tensor, steps: int) -> Tensor:
    """Push the singular values of each matrix in a stack towards 1, by Muon's Newton-Schulz iteration."""
    path, wide = _path(), x.shape[1] <= x.shape[2]
    path.normalise(x)
    for _ in range(steps):
        gram = path.add_product(None, 0.0, *((x, x.mT) if wide else (x.mT, x)), 1.0)
        polynomial = path.add_product(gram, -4.7750, gram, gram, 2.0315)
        x = path.add_product(x, 3.4445, *((polynomial, x) if wide else (x, polynomial)), 1.0)
    return x


def squared_norm(tensors: Tensors) -> float:
    return _path().squared_norm(tensors)
