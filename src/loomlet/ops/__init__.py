"""The operations that models are made of. This is the one place that picks a kernel or its plain twin.

Weights and the residual stream are fp32; what goes into and out of products has the engine's precision.
A `dropout` is a rate, and applies only inside `noise(...)`. Under an engine that replays, arrays may be NumPy's.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import ModuleType

from loomlet.arrays import Array
from loomlet.packing import Pack, Reach

from .beams import Beams
from .carrying import Carrying
from .dropout import draw, noise, same_noise
from .engines import Engine, engine
from .quantised import Quantised
from .rules import AdamRule, Move, Tensors

__all__ = ["AdamRule", "Beams", "Carrying", "Engine", "Move", "Quantised", "engine", "noise", "same_noise"]

type Weight = Array | Quantised
_module = cache(partial(import_module, package=__name__))


def _path() -> ModuleType:
    now = engine()
    return _module(".cpu.running" if now.replays else ".cpu.training" if now.path == "kernels" else f".{now.path}")


def embed(ids: Array, table: Array, scale: float = 1.0, onto: Array | None = None) -> Array:
    """scale · table[ids] + onto, [T] -> fp32 [T, D]."""
    return _path().embed(ids, table, scale, onto)


def drop(x: Array, dropout: float) -> Array:
    mask = draw(dropout)
    return _path().drop(x, mask) if mask.rate else x


def add_norm(
    stream: Array | None, branch: Array, gain: Array, bias: Array, eps: float, dropout: float, norm_first: bool
) -> tuple[Array, Array]:
    """The residual step, with s = stream + Drop(branch). Gives the new stream and the next sublayer's input.

    That input is LN(s). The stream is s if `norm_first`, and LN(s) otherwise.
    """
    return _path().add_norm(stream, branch, gain, bias, eps, draw(dropout), norm_first)


def linear(x: Array, weight: Weight, bias: Array | None, *, fp32: bool = False, activation: str | None = None) -> Array:
    """activation(x @ weight.T + bias). `Quantised` weights hold their own bias, and give no gradient."""
    if isinstance(weight, Quantised):
        return _path().integer_linear(x, weight, fp32, activation)
    return _path().linear(x, weight, bias, fp32, activation)


def feed_forward(
    x: Array, up: Weight, up_bias: Array, down: Weight, down_bias: Array, activation: str, dropout: float
) -> Array:
    """down(Drop(activation(up(x)))), [T, D] -> [T, D]."""
    if isinstance(up, Quantised):
        return linear(linear(x, up, None, activation=activation), down, None)
    return _path().feed_forward(x, up, up_bias, down, down_bias, activation, draw(dropout))


def repeated(weight: Array, bias: Array, activation: str | None = None) -> Callable[[Array], Array]:
    """A linear layer for the many small steps of one recurrent pass."""
    return _path().repeated(weight, bias, activation)


def cell(kind: str, inputs: Array, hidden: Array, state: Array, clip: float) -> tuple[Array, Array]:
    """One step of an "lstm" or a "gru", from the projections of its input and of its last output, in PyTorch's order.

    Gives the output and the new fp32 state, [R, D]. An LSTM's stays within ±`clip`.
    """
    return _path().cell(kind, inputs, hidden, state, clip)


def attend(
    x: Array,
    pack: Pack,
    heads: int,
    dropout: float,
    *,
    causal: bool = False,
    memory: tuple[Array, Pack] | None = None,
) -> Array:
    """Multi-head attention within each sequence, giving [T, D].

    `x` is queries, keys and values side by side, [T, 3D]; or queries alone, with a memory of [S, 2D].
    """
    keys_values, memory_pack = memory or (None, pack)
    return _path().attend(x, pack, keys_values, memory_pack, heads, causal, draw(dropout))


def remember(cache: Array, slots: Array, qkv: Array) -> None:
    """Put the keys and values, which end each row of `qkv`, in those slots of [slots, 2D]."""
    _path().remember(cache, slots, qkv)


def attend_cached(q: Array, cache: Array, reach: Reach, heads: int) -> Array:
    """Attention of one query a row, [R, D], over keys and values kept in [slots, 2D]. No gradient."""
    return _path().attend_cached(q, cache, reach, heads)


def output_loss(x: Array, weight: Array, bias: Array | None, labels: Array, *, smoothing: float = 0.0,
                consistency: float = 0.0, scale: float = 1.0) -> Array:  # fmt: skip
    """scale · the summed cross-entropy of the logits `linear(x)`, smoothed as PyTorch defines it.

    With `consistency`, the halves of `x` are the same tokens under two dropout draws, and that much of
    KL(p‖q) + KL(q‖p) between them is added (R-Drop; Liang et al. 2021).
    """
    return _path().output_loss(x, weight, bias, labels, smoothing, consistency, scale)


def ban(beams: Beams, logits: Array) -> None:
    """Set the logits of what the live hypotheses may not write to -∞."""
    _path().ban(beams, logits)


def likeliest(logits: Array, count: int) -> tuple[Array, Array]:
    """Each row's highest log-probabilities, best first, and their ids: fp32 [R, V] -> two of [R, count]."""
    return _path().likeliest(logits, count)


def offers(carrying: Carrying, beams: Beams, logits: Array, gains: Array, ids: Array) -> tuple[Array, ...]:
    """Each row's `likeliest` tokens and then its demands, for `extend_beams`: their gains, ids and priorities.

    Those that it may not write gain -∞.
    """
    return _path().offers(carrying, beams, logits, gains, ids)


def extend_beams(beams: Beams, gains: Array, ids: Array, priorities: Array | None = None) -> None:
    """Give each sentence the best of the tokens on offer, [R, count], to its live hypotheses. It uses up `gains`.

    The best are the likeliest, or else those with the highest `priorities`, [R · count].
    """
    _path().extend_beams(beams, gains, ids, priorities)


def likelihoods(logits: Array, labels: Array) -> Array:
    """The log-probability of each row's label: fp32 [R, V] -> [R]. No gradient."""
    return _path().likelihoods(logits, labels)


def sample(logits: Array, draws: Array, temperature: float, top_k: int | None, top_p: float) -> Array:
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


def orthogonalise(x: Array, steps: int) -> Array:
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
