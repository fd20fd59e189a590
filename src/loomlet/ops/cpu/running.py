"""The operations that running a model in int8 takes. They give no gradients, and answer in their inputs' library."""

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import Array, as_numpy, dense, floats, place_of, placed, row_stride
from loomlet.machine import processor
from loomlet.ops.beams import HORIZON, Beams
from loomlet.ops.carrying import Carrying
from loomlet.ops.constants import activation_number
from loomlet.ops.dropout import Dropout
from loomlet.ops.engines import engine
from loomlet.ops.quantised import Quantised
from loomlet.packing import Ids, Pack, Reach

from .arena import empty
from .blocking import INTEGER_BYTES, QUERIES
from .launch import launch, recorded, threads_for


def _are_below(ids: Array, count: int) -> bool:
    """The kernels check nothing."""
    return bool(0 <= (numbers := as_numpy(ids)).min() <= numbers.max() < count)


def embed(ids: Array, table: Array, scale: float, onto: Array | None) -> Array:
    assert _are_below(ids, len(table))
    out = empty(len(ids), table.shape[1], dtype=floats(ids))
    launch("embed", threads_for(out), *out.shape, dense(table), ids, scale, dense(onto), out)
    return out


def add_norm(stream: Array | None, branch: Array, gain: Array, bias: Array, eps: float, dropout: Dropout,
             norm_first: bool, kept: list[Array] | None = None) -> tuple[Array, Array]:  # fmt: skip
    """The sum and its moments are added to `kept`."""
    shape, fp32 = branch.shape, floats(branch)
    summed, normed = empty(*shape, dtype=fp32), empty(*shape, dtype=floats(branch, engine().bf16))
    normed_stream, moments = None if norm_first else empty(*shape, dtype=fp32), empty(shape[0], 2, dtype=fp32)
    launch("add_norm", threads_for(branch), *shape, dense(stream), dense(branch), gain, bias, eps,
           *dropout, summed, normed, normed_stream, moments)  # fmt: skip
    if kept is not None:
        kept += summed, moments
    return summed if normed_stream is None else normed_stream, normed


def integer_linear(x: Array, layer: Quantised, fp32: bool, activation: str | None) -> Array:
    (rows, inputs), now = x.shape, engine()
    assert inputs == len(layer.factors)
    out = empty(rows, layer.outputs, dtype=floats(x, now.bf16 and not fp32))
    scratch = empty(now.threads, (INTEGER_BYTES // 4 + 3 * inputs + 1024) // 16 * 16, dtype=floats(x))
    kind = activation_number(activation)
    launch("integer_linear", now.threads, rows, inputs, layer.outputs, dense(x), *layer[:-1], kind, out,
           scratch, scratch.shape[1])  # fmt: skip
    return out


def attend(
    x: Array, pack: Pack, memory: Array | None, memory_pack: Pack, heads: int, causal: bool, dropout: Dropout
) -> Array:
    out = empty(len(x), x.shape[1] // (3 if memory is None else 1), dtype=x.dtype)
    attend_either_way(dense(x), dense(memory), out, None, None, pack, memory_pack, heads, causal, dropout)
    return out


def attend_either_way(x: Array, memory: Array | None, out: Array, d_x: Array | None, d_memory: Array | None,
                      pack: Pack, memory_pack: Pack, heads: int, causal: bool, dropout: Dropout) -> None:  # fmt: skip
    """Fills `out`; or, given `d_x`, takes `out` for the output's gradient and fills those of the inputs."""
    width, longest, threads = out.shape[1], memory_pack.longest, engine().threads
    kv, kv_at, d_kv = (x, width, d_x) if memory is None else (memory, 0, d_memory)
    assert len(x) == len(pack.positions) and len(kv) == len(memory_pack.positions)
    assert len(pack.offsets) == len(memory_pack.offsets)
    padded = -(-width // heads // 16) * 16
    scratch = empty(threads, padded * (3 * QUERIES + 5 * longest) + QUERIES * (3 + 2 * longest), dtype=floats(x))
    paired = x.dtype == kv.dtype == floats(x, bf16=True) and processor().bf16
    launch("attend", threads, len(pack.offsets) - 1, heads, width // heads, causal, paired, *dropout,
           x, x.shape[1], pack.offsets, kv, kv.shape[1], kv_at, memory_pack.offsets,
           out, d_x, d_kv, scratch, scratch.shape[1])  # fmt: skip


def remember(cache: Array, slots: Array, qkv: Array) -> None:
    assert len(slots) == len(qkv) and dense(cache) is cache
    launch("remember", threads_for(qkv), *qkv.shape, dense(qkv), slots, cache, cache.shape[1])


def attend_cached(q: Array, cache: Array, reach: Reach, heads: int) -> Array:
    assert dense(cache) is cache and q.dtype == cache.dtype
    out, threads = empty(*q.shape, dtype=q.dtype), engine().threads
    scratch = empty(threads, (heads * (reach.slots.shape[1] + 320) + 2 * q.shape[1]) // 16 * 16, dtype=floats(q))
    launch("attend_cached", threads, len(q), heads, q.shape[1] // heads, q, row_stride(q), cache,
           reach.slots, row_stride(reach.slots), reach.lengths, out, scratch, scratch.shape[1])  # fmt: skip
    return out


def _checked(logits: Array) -> Array:
    assert logits.dtype == floats(logits)
    return dense(logits)


def likeliest(logits: Array, count: int) -> tuple[Array, Array]:
    scores, ids = np.empty((len(logits), count), np.float32), np.empty((len(logits), count), np.int64)
    launch("likeliest", threads_for(logits), *logits.shape, _checked(logits), count, scores, ids)
    return placed(scores, place := place_of(logits)), placed(ids, place)


def ban(beams: Beams, logits: Array) -> None:
    assert _checked(logits) is logits
    launch("ban", threads_for(logits), *logits.shape, logits, len(beams.banned), beams.banned, beams.rules.end,
           beams.rules.shortest, beams.front)  # fmt: skip


def _least_threads() -> int:
    """For a kernel that only the first thread works on. A tape calls every kernel on all of them."""
    return 1 if recorded.get() is None else engine().threads


def _are_live(beams: Beams, rows: int) -> bool:
    """A tape is recorded with room for more."""
    return recorded.get() is not None or rows == beams.live.stop - beams.live.start


def offers(carrying: Carrying, beams: Beams, logits: Array, gains: Array, ids: Array) -> tuple[Array, ...]:
    assert gains.shape == ids.shape and len(gains) == len(logits) and _are_live(beams, len(ids))
    assert carrying.largest < logits.shape[1] and len(carrying.tokens) == len(beams.caps)
    shape = len(ids), ids.shape[1] + carrying.width + 1
    (offered, priorities), tokens = np.empty((2, *shape), np.float32), np.empty(shape, np.int64)
    launch("offers", _least_threads(), *ids.shape, gains, ids, logits.shape[1], _checked(logits), carrying.width,
           carrying.tokens, carrying.needs, len(carrying.reserved), carrying.reserved, beams.beam, beams.front,
           beams.parents, beams.tokens, beams.sentences, beams.scores, beams.met, offered, tokens, priorities,
           np.empty((beams.beam + 1) * (shape[1] + 1), np.int64))  # fmt: skip
    return offered, tokens, priorities.ravel()


def extend_beams(beams: Beams, gains: Array, ids: Array, priorities: NDArray[np.float32] | None) -> None:
    assert gains.shape == ids.shape and _are_live(beams, len(ids))
    launch("extend_beams", _least_threads(), *ids.shape, gains, ids, priorities, HORIZON, beams.beam, beams.weighed,
           beams.rules.end, beams.front, beams.parents, beams.tokens, beams.sentences, beams.scores, beams.caps,
           beams.penalties, beams.bests, np.empty(beams.weighed + 1, np.int64))  # fmt: skip


def follow_beams(beams: Beams, free: Ids, taken: Ids, rows: Ids, *inputs: Ids) -> None:
    """Turn a decoding step's `inputs` into the next one's, as `Stepper.select` and `Stepper.step` would.

    `rows[0]` becomes their number, or 0 if they do not fit. `taken[0]` counts the `free` slots that have been used.
    """
    tokens, _, _, table, _, memory, _ = inputs
    scratch = np.empty(table.size + memory.size + len(tokens), np.int64)
    launch("follow_beams", _least_threads(), len(tokens), table.shape[1], memory.shape[1], beams.front,
           beams.parents, beams.tokens, len(free), free, taken, rows, *inputs, scratch)  # fmt: skip


def likelihoods(logits: Array, labels: Array) -> Array:
    assert len(labels) == len(logits) and _are_below(labels, logits.shape[1])
    out = np.empty(len(labels), np.float32)
    launch("likelihoods", threads_for(logits), *logits.shape, _checked(logits), dense(labels), out)
    return placed(out, place_of(logits))


def probabilities_scratch(logits: Array, threads: int) -> tuple[Array, int]:
    """Room for two rows of probabilities on each thread."""
    words = 2 * (logits.shape[1] // 16 + 1) * 16
    return empty(threads, words, dtype=floats(logits)), words


def sample(logits: Array, draws: Array, temperature: float, top_k: int, top_p: float) -> Array:
    assert len(draws) == len(logits)
    ids, threads = np.empty(len(logits), np.int64), threads_for(logits)
    launch("sample", threads, *logits.shape, _checked(logits), draws, temperature, top_k, top_p, ids,
           *probabilities_scratch(logits, threads))  # fmt: skip
    return placed(ids, place_of(logits))
