"""A worker for each core, for when many clients want translations.

A search takes many small steps, in which cores that share a batch spend much of their time waiting for each other.
"""

from collections.abc import Sequence
from time import monotonic

from loomlet.api.model import Model

from .worker import Worker

CROWD = 5  # requests for each core; with fewer, their batches would be too small
SHORT = 2000  # characters
LINGER_SECONDS = 1.0  # a crowd seems to thin whenever a batch has just been answered


class Crew:
    def __init__(self, models: Sequence[Model]) -> None:
        cores = max((model.engine.threads for model in models if model.engine.replays), default=1)
        self.others: list[Worker] = [Worker([], lambda: True) for _ in range(cores - 1)]
        self.first = Worker(models, lambda: any(other.clients for other in self.others))
        self.all, self.crowded_until = [self.first, *self.others], 0.0

    def for_translating(self, model: Model, characters: int) -> Worker:
        """A long request stays with the first, which has all the cores again once the crowd has gone."""
        if sum(worker.clients for worker in self.all) >= CROWD * len(self.all):
            self.crowded_until = monotonic() + LINGER_SECONDS
        is_crowded = monotonic() < self.crowded_until and not self.first.streams
        works_apart = is_crowded and model.engine.replays and characters <= SHORT
        return min(self.all, key=lambda worker: worker.clients) if works_apart else self.first
