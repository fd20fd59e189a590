"""Where each token looks: the attention weights of every layer and head, for one short text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import torch
from msgspec import field
from numpy.typing import NDArray
from torch import Tensor

from loomlet import ops
from loomlet.arrays import as_numpy
from loomlet.config.generation import Lengths
from loomlet.data.unseen import as_seen
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.models.block import CrossAttention, Packed, SelfAttention
from loomlet.models.translator import EncoderDecoder
from loomlet.ops.plain import attention_weights
from loomlet.packing import Pack, Ragged
from loomlet.store.bundles import StackBundle
from loomlet.store.folder import Bundle

from .translation_search import Source, search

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
def stack_attention(bundle: StackBundle, text: str) -> Attention:
    if bundle.config.words:
        raise LoomletError("This is a model of words, with no attention. Use a Transformer.")
    vocabulary = bundle.vocabulary
    ids, pack = _checked(text, vocabulary.tokenizer.encode(text).ids, bundle.config.model.max_positions)
    bundle.network.decode(ids, context := Watching(pack))
    return _attention(names := _names(vocabulary, ids.tolist()), names, context.own)


@torch.no_grad()
def translator_attention(bundle: Bundle, text: str, kind: str) -> Attention:
    """In the decoder, a query is named for the token that it goes on to write."""
    network, config, (direction, text) = bundle.network, bundle.config, bundle.source.direction(text)
    if kind not in (kinds := ["cross"] if config.model.recurrent else ["cross", "encoder", "decoder"]):
        raise LoomletError(f"This model has no attention of the kind {kind!r}. Choose from: {', '.join(kinds)}.")
    source = bundle.source.source(direction + bundle.source.encode([as_seen(text)])[0])
    ids, pack = _checked(text, source, config.model.max_positions)
    (found,) = search(bundle, [Source(source, None)], config.decoding, Lengths())
    assert bundle.target.start is not None and bundle.target.end is not None
    written = [*found.tokens, bundle.target.end][: config.model.max_positions]
    fed = [bundle.target.start, *written[:-1]]
    read, inputs = _names(bundle.source, source), Ragged.of([fed]).on(ids.device)
    if isinstance(network, EncoderDecoder):
        memory = network.encoder(ids, network.table("source"), encoder := Watching(pack))
        network.decode(inputs[0], decoder := Watching(inputs[1], (memory, pack)))
        if kind == "encoder":
            return _attention(read, read, encoder.own)
        keys, layers = (read, decoder.cross) if kind == "cross" else (_names(bundle.target, fed), decoder.own)
        return _attention(_names(bundle.target, written), keys, layers)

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
    return _attention(_names(bundle.target, written), read, [torch.cat(rows, 1)])


def _checked(text: str, ids: list[int], positions: int) -> tuple[Tensor, Pack]:
    if not text.strip() or not ids:
        raise LoomletError("The text is empty. Give a sentence.")
    if len(ids) > (most := min(MOST_TOKENS, positions)):
        raise LoomletError(f"The text has {len(ids):,} tokens, and a map shows at most {most}. Shorten it.")
    return Ragged.of([ids]).on(ops.engine().device)


def _names(vocabulary: Vocabulary, ids: Sequence[int]) -> list[str]:
    tokenizer = vocabulary.tokenizer
    decode, texts = partial(tokenizer.decode, skip_special_tokens=False), list[str]()
    for is_partial, run in groupby(ids, lambda token: "\ufffd" in decode([token])):  # parts are named for their whole
        tokens = list(run)
        texts += [decode(tokens if is_partial else [token]).strip(" ▁") for token in tokens]
    return [
        text or (" " if tokenizer.id_to_token(token) else "<marker>") for token, text in zip(ids, texts, strict=True)
    ]


def _attention(queries: list[str], keys: list[str], layers: list[Tensor]) -> Attention:
    return Attention(queries, keys, as_numpy(torch.stack(layers)))
