"""One head of a loaded model, and what it answers with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from loomlet.config.heads import HeadConfig
from loomlet.runtime.reading import Reading, read
from loomlet.store.bundles import StackBundle

from .windows import Frame

Floats = NDArray[np.floating[Any]]
Texts = tuple[str, ...]  # one text, or a pair
Kept = TypeVar("Kept")
DIGITS = 6  # of a confidence or a score


@dataclass(frozen=True)
class Prediction:
    prediction: Any  # None for a blank text
    confidence: float | None  # None where the head gives a number and no probability
    alternatives: list[Any] | None = None  # if asked for with `top`


BLANK = Prediction(None, 0.0)


@dataclass(frozen=True)
class Head:
    bundle: StackBundle
    name: str
    frame: Frame

    @property
    def config(self) -> HeadConfig:
        return self.bundle.config.heads[self.name]

    def read(self, windows: Sequence[list[Reading]]) -> list[list[Floats]]:
        """The logits of each text's windows."""
        return read_windows(self.bundle, windows, self.name, lambda _, outputs: outputs.numpy().copy())


def read_windows(
    bundle: StackBundle, windows: Sequence[list[Reading]], head: str | None, keep: Callable[[int, Tensor], Kept]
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
