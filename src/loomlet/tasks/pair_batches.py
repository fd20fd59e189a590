"""Pairs of sentences on their way through a translator, whole."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array, no_grad
from loomlet.data.vocabulary import PAD
from loomlet.decoding.scoring import token_scores
from loomlet.models.block import Packed
from loomlet.packing import Ragged
from loomlet.store.folder import Bundle, Translating

REVERSE_START = PAD  # starts a decoder that is to write the source language; nothing is ever padded


class PairBatch(Struct, frozen=True):
    source: Ragged
    inputs: Ragged  # <sos> y₁ … yₙ
    labels: Ragged  # y₁ … yₙ <eos>

    @property
    def tokens(self) -> int:
        return len(self.labels.ids)

    predictions = tokens

    @classmethod
    def of(cls, bundle: Bundle, source: Ragged, target: Ragged, reverse: Any = False) -> PairBatch:
        assert bundle.target.start is not None and bundle.target.end is not None
        starts = np.where(reverse, REVERSE_START, bundle.target.start)
        return cls(source, target.prepend(starts), target.append(bundle.target.end))


def decoder_states(network: Translating, batch: PairBatch) -> Array:
    ids, pack = batch.inputs.on(place := ops.engine().place)
    return network.decode(ids, Packed(pack, memory=network.encode(*batch.source.on(place))))


def label_scores(network: Translating, batch: PairBatch) -> NDArray[np.float64]:
    """Each label's log-probability."""
    with no_grad():
        return token_scores(network, decoder_states(network, batch), batch.labels.ids)[0]
