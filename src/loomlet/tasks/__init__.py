"""A task turns examples into a loss, and outputs into answers and scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from loomlet.arrays import Array
from loomlet.packing import Ids

if TYPE_CHECKING:
    from loomlet.data.batching import Batcher

Scores = dict[str, Any]


class Batch(Protocol):
    @property
    def tokens(self) -> int: ...

    @property
    def predictions(self) -> int:
        """How many the loss sums over."""


class Task(Protocol):
    """What the training loop needs. A task holds its own head; tasks trained together share the rest."""

    batcher: Batcher
    main_score: str | None  # the key of `scores` that can outweigh the loss in choosing a model; higher is better
    validation_tokens: int

    def batches(self, examples: Ids, progress: float, rng: np.random.Generator) -> Sequence[Batch]:
        """The examples as one batch, or as several if memory calls for it."""

    def loss(self, batch: Any, scale: float) -> Array:
        """The batch's summed loss, times `scale`."""

    def validation_loss(self) -> float: ...

    def scores(self, deadline: float, examples: int | None = None) -> Scores:
        """On the first validation `examples`, or else on as many as there is time for."""
