"""One head of a loaded model, and what it answers with."""

from collections.abc import Callable, Hashable, Sequence
from copy import replace
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array, Place, as_numpy, no_grad, placed
from loomlet.config.heads import HeadConfig
from loomlet.runtime.reading import Outputs, Reading, read
from loomlet.store.bundles import StackBundle

from .windows import Frame

type Floats = NDArray[np.floating[Any]]
Texts = tuple[str, ...]  # one text, or a pair
DIGITS = 6  # of a confidence or a score


@dataclass(frozen=True)
class Prediction:
    prediction: Any  # None for a blank text
    confidence: float | None  # None where the head gives a number and no probability
    alternatives: list[Any] | None = None  # if asked for with `top`


BLANK = Prediction(None, 0.0)


class Head(Struct, frozen=True):
    bundle: StackBundle
    name: str
    frame: Frame
    shared: dict[Hashable, Outputs] | None = None  # last states, where several heads read the same texts

    @classmethod
    def of(cls, bundle: StackBundle, name: str) -> Head:
        length = min(bundle.config.model.max_positions, bundle.config.heads[name].window or 1 << 30)
        return cls(bundle, name, Frame.of(bundle.vocabulary.tokenizer, length, bundle.config.words))

    @property
    def config(self) -> HeadConfig:
        return self.bundle.config.heads[self.name]

    def with_settings(self, settings: dict[str, Any]) -> Head:
        return replace(self, bundle=self.bundle.with_settings({self.name: settings}))

    def read(self, windows: Sequence[list[Reading]]) -> list[list[Floats]]:
        """The calibrated logits of each text's windows."""
        temperature, readings = self.config.temperature, [reading for text in windows for reading in text]
        if self.shared is not None:
            missing = {_key(each): each._replace(wanted=None) for each in readings if _key(each) not in self.shared}
            states = read(self.bundle.network, list(missing.values()), None, lambda _, states: states.copy())
            self.shared.update(zip(missing, states, strict=True))
            return [[self._on_states(each, self.shared[_key(each)]) / temperature for each in text] for text in windows]
        if self.config.reader == "san":
            return read_windows(self.bundle, windows, None, lambda i, x: self._on_states(readings[i], x) / temperature)
        return read_windows(self.bundle, windows, self.name, lambda _, outputs: outputs / temperature)

    def _on_states(self, reading: Reading, states: Outputs) -> Floats:
        network, now = self.bundle.network, ops.engine()
        with no_grad():
            if self.config.reader == "san":
                pair = placed(states[None], now.device), *sides([reading], now.device)
                return as_numpy(network.heads[self.name](*pair))
            wanted = states if reading.wanted is None else states[list(reading.wanted)]
            return as_numpy(network.outputs(self.name, placed(wanted, now.place)))


def _key(reading: Reading) -> Hashable:
    return tuple(reading.ids), reading.second


def sides(pairs: Sequence[Reading], device: Place) -> tuple[Array, Array]:
    """Which places of the padded pairs hold the first text, and which the second."""
    bounds = np.array([(pair.second, len(pair.ids)) for pair in pairs])
    first, both = np.arange(bounds.max()) < bounds.T[:, :, None]
    return placed(first, device), placed(both & ~first, device)


def read_windows[Kept](
    bundle: StackBundle, windows: Sequence[list[Reading]], head: str | None, keep: Callable[[int, Outputs], Kept]
) -> list[list[Kept]]:
    """`read` on the windows of all texts at once, with the results grouped by text again."""
    readings = [reading for text in windows for reading in text]
    results = iter(read(bundle.network, readings, head, keep) if readings else [])
    return [list(islice(results, len(text))) for text in windows]


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return powers / powers.sum(axis=-1, keepdims=True)


def likeliest(probabilities: Floats, count: int, name: Callable[[int], str]) -> list[dict[str, Any]]:
    edge = np.partition(probabilities, -min(count, len(probabilities)))[-min(count, len(probabilities))]
    best = sorted(np.flatnonzero(probabilities >= edge).tolist(), key=lambda index: -probabilities[index])[:count]
    return [{"prediction": name(index), "confidence": round(float(probabilities[index]), DIGITS)} for index in best]
