"""Where each token looks: the attention weights of every layer and head, for one short text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import torch
from msgspec import field
from numpy.typing import NDArray
from scipy.linalg import block_diag
from torch import Tensor

from loomlet import ops
from loomlet.arrays import as_numpy
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.models.block import CrossAttention, Packed, SelfAttention
from loomlet.models.translator import EncoderDecoder
from loomlet.ops.plain import attention_weights
from loomlet.packing import Pack, Ragged
from loomlet.store.bundles import StackBundle
from loomlet.store.folder import Bundle

from .fill import with_masks
from .translating import Part, passes
from .windows import Frame

MOST_TOKENS = 128


@dataclass(frozen=True)
class Attention:
    queries: list[str]
    keys: list[str]
    weights: NDArray[np.float32]  # [layers, heads, queries, keys]; each query's sum to 1

    def of(self, layer: int | None, head: int | None) -> NDArray[np.float32]:
        """[heads, queries, keys], counting from 1. By default the last layer, and all of its heads."""
        for name, number, count in zip(("layer", "head"), (layer, head), self.weights.shape, strict=False):
            if number is not None and not 1 <= number <= count:
                raise LoomletError(f"There is no {name} {number}. Give one from 1 to {count}.")
        return self.weights[(layer or 0) - 1, slice(head - 1, head) if head else slice(None)]


class Watching(Packed, frozen=True):
    """One sequence, whose weights are kept as it passes."""

    own: list[Tensor] = field(default_factory=list)
    cross: list[Tensor] = field(default_factory=list)

    def attend_self(self, layer: SelfAttention, qkv: Tensor) -> Tensor:
        q, kv = qkv.tensor_split([qkv.shape[1] // 3], 1)
        self.own.append(attention_weights(q, kv, layer.heads, layer.causal))
        return super().attend_self(layer, qkv)

    def attend_memory(self, layer: CrossAttention, q: Tensor) -> Tensor:
        assert self.memory
        self.cross.append(attention_weights(q, layer.kv(self.memory[0]), layer.heads, causal=False))
        return super().attend_memory(layer, q)


@torch.no_grad()
def stack_attention(bundle: StackBundle, frame: Frame, text: str) -> Attention:
    if bundle.config.words:
        raise LoomletError("This is a model of words, with no attention. Use a Transformer.")
    vocabulary = bundle.vocabulary
    tokens = frame.one(with_masks(vocabulary, text)[0]).ids
    _check_length(text, tokens, min(MOST_TOKENS, frame.length))
    ids, pack = Ragged.of([tokens]).on(ops.engine().device)
    bundle.network.decode(ids, context := Watching(pack))
    return _attention(names := _names(vocabulary, tokens, {}), names, context.own)


@torch.no_grad()
def translator_attention(bundle: Bundle, text: str, kind: str) -> Attention:
    """Of the passes that `translate` makes, along a diagonal: no sentence sees another."""
    if kind not in (kinds := ["cross"] if bundle.config.model.recurrent else ["cross", "encoder", "decoder"]):
        raise LoomletError(f"This model has no attention of the kind {kind!r}. Choose from: {', '.join(kinds)}.")
    _check_length(text, bundle.source.encode([text])[0], MOST_TOKENS)
    if not (maps := [_of_pass(bundle, source, part, kind) for source, part in passes(bundle, text)]):
        raise LoomletError("The text has nothing to translate. Give a sentence.")
    queries, keys = [x for each in maps for x in each.queries], [x for each in maps for x in each.keys]
    if len(queries) > 3 * MOST_TOKENS:
        raise LoomletError(f"The translation has {len(queries):,} tokens, too many for a map. Give fewer sentences.")
    return Attention(queries, keys, block_diag(*(each.weights for each in maps)))


def _of_pass(bundle: Bundle, source: list[int], part: Part, kind: str) -> Attention:
    """In the decoder, a query is named for the token that it goes on to write."""
    assert bundle.target.start is not None and bundle.target.end is not None
    network, values = bundle.network, part.encoded.stand_ins.items()
    written = [*part.output, bundle.target.end][: bundle.config.model.max_positions]
    fed = [bundle.target.start, *written[:-1]]
    (ids, pack), inputs = (Ragged.of([each]).on(ops.engine().device) for each in (source, fed))
    read = _names(bundle.source, source, {each.source: mark.text for mark, each in values})
    named = partial(_names, bundle.target, values={each.target: mark.text for mark, each in values})
    if isinstance(network, EncoderDecoder):
        memory = network.encoder(ids, network.table("source"), encoder := Watching(pack))
        network.decode(inputs[0], decoder := Watching(inputs[1], (memory, pack)))
        if kind == "encoder":
            return _attention(read, read, encoder.own)
        keys, layers = (read, decoder.cross) if kind == "cross" else (named(fed), decoder.own)
        return _attention(named(written), keys, layers)

    memory, _ = network.encode(ids, pack)
    (state, states), keys_values, step, rows = (
        network.begin(memory, pack),
        network.keys_values(memory),
        network.stepper(),
        [],
    )

    def attend(q: Tensor) -> Tensor:
        rows.append(attention_weights(q, keys_values, 1, causal=False))
        return ops.attend(q, Pack.of([1], q.device), 1, 0.0, memory=(keys_values, pack))

    for embedded in network.embedded(inputs[0], "target").split(1):
        state, states = step(embedded, state, states, attend)
    return _attention(named(written), read, [torch.cat(rows, 1)])


def _check_length(text: str, ids: Sequence[int], most: int) -> None:
    if not text.strip() or not ids:
        raise LoomletError("The text is empty. Give a sentence.")
    if len(ids) > most:
        raise LoomletError(f"The text has {len(ids):,} tokens, and a map shows at most {most}. Shorten it.")


def _names(vocabulary: Vocabulary, ids: Sequence[int], values: dict[int, str]) -> list[str]:
    """`values` has the text that each stand-in is there for."""
    tokenizer = vocabulary.tokenizer
    decode, texts = partial(tokenizer.decode, skip_special_tokens=False), list[str]()
    for is_partial, run in groupby(ids, lambda token: "\ufffd" in decode([token])):  # parts are named for their whole
        tokens = list(run)
        texts += [decode(tokens if is_partial else [token]).strip(" ▁") for token in tokens]
    return [
        values.get(token) or text or (" " if tokenizer.id_to_token(token) else "<marker>")
        for token, text in zip(ids, texts, strict=True)
    ]


def _attention(queries: list[str], keys: list[str], layers: list[Tensor]) -> Attention:
    return Attention(queries, keys, as_numpy(torch.stack(layers)))
