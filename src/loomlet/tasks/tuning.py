"""Any head of a single stack as a task for the training loop."""

import math
from collections.abc import Callable, Sequence
from copy import replace
from typing import Any

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.tuning import TuningRecipe
from loomlet.data.batching import Batcher
from loomlet.packing import Ids
from loomlet.runtime.reading import Reading

from . import Scores, answer, rank
from .choices import Choices, among_options, among_outputs, among_places, at_each_place
from .exam import Exam
from .head import Head, sides
from .learning import in_parts, last_states, token_loss
from .lessons import Lesson
from .scoring import with_extremes
from .temperature import temperature

MOST_WINDOWS = 4  # of one text in one step; each visit to a longer text draws others
MISTAKES = 20  # kept for the report
FORMS: dict[str, tuple[Callable[[Sequence[Tensor], Sequence[Lesson]], Choices], str]] = {  # and the main score
    "classify": (among_outputs, "macro_f1"),
    "similarity": (among_outputs, "spearman"),
    "rank": (among_options, "map"),
    "choose": (among_options, "accuracy"),
    "tag": (at_each_place, "f1"),
    "answer": (among_places, "f1"),
}


class Part(Struct, frozen=True):
    """As much of a batch as fits in memory at once."""

    lessons: list[Lesson]
    tokens: int
    predictions: int


class TuningTask:
    def __init__(self, head: Head, recipe: TuningRecipe, train: list[Lesson], valid: list[Lesson], exam: Exam) -> None:
        self.head, self.kind, self.recipe, self.train, self.exam = head, head.config.kind, recipe, train, exam
        self.main_score: str | None = FORMS[self.kind][1]
        config, self.counts_as = recipe.batch, 4 if self.kind == "rank" else 1  # examples; its lesson is several pairs
        if config.examples:
            config = replace(config, examples=math.ceil(config.examples / self.counts_as))
        rng = np.random.default_rng(0)
        drawn = [self._drawn(lesson, rng) for lesson in train]
        lengths = np.array([lesson.tokens for lesson in drawn])
        self.batcher = Batcher(len(train), lengths.__getitem__, config, recipe.seed)
        self.tokens_a_prediction = lengths.sum() / sum(map(self._predictions, drawn))
        self.epoch_tokens = int(lengths.sum())
        self.valid = self._parts([self._drawn(lesson, rng)._replace(weight=1.0) for lesson in valid])
        self.validation_tokens = sum(lesson.tokens for lesson in valid)

    def batches(self, examples: Ids, progress: float, rng: np.random.Generator) -> list[Part]:
        return self._parts([self._drawn(self.train[index], rng) for index in examples])

    def loss(self, part: Part, scale: float) -> Tensor:
        readings, config = _readings(part), self.head.bundle.config
        weight = self.recipe.loss.language_model / self.tokens_a_prediction if config.causal else 0.0
        states, wanted = self._states(readings, everywhere=bool(weight))
        loss = self._summed(self._choices(part, ops.embed(wanted, states) if weight else states)) * scale
        return loss + self._next_token_loss(readings, states, scale * weight) if weight else loss

    @torch.no_grad()
    def validation_loss(self) -> float:
        return self._validated()[0]

    @torch.no_grad()
    def scores(self, deadline: float, examples: int | None = None) -> Scores:
        """With the head's `settings` as fitted to the validation data, and its worst `mistakes`."""
        loss, choices = self._validated()
        settings: dict[str, Any] = {} if self.kind in ("similarity", "rank") else {"temperature": temperature(choices)}
        if self.kind == "answer" and [""] in self.exam.gold:
            settings["abstain"] = answer.best_margin(
                self.head.with_settings(settings), self.exam.examples, self.exam.gold
            )
        found, cases = self.exam.take(self.head.with_settings(settings))
        wrong = [case for case in cases if case.merit < 1]
        mistakes = with_extremes(({}, wrong), MISTAKES)["worst"]
        outcomes = [(case.reference, case.result.prediction) for case in cases] if self.kind == "classify" else []
        return found | {
            "loss": loss,
            "examples": len(cases),
            "settings": settings,
            "mistakes": mistakes,
            "outcomes": outcomes,
        }

    def _drawn(self, lesson: Lesson, rng: np.random.Generator) -> Lesson:
        lesson = rank.drawn(lesson, rng) if self.kind == "rank" else lesson
        some = (
            [each[i] for i in rng.permutation(len(each))[:MOST_WINDOWS]] if each[MOST_WINDOWS:] else each
            for each in lesson.options
        )
        return lesson._replace(options=list(some))

    def _predictions(self, lesson: Lesson) -> int:
        return len(lesson.gold) if self.kind in ("tag", "answer") else 1

    def _parts(self, batch: list[Lesson]) -> list[Part]:
        groups = in_parts(batch, lambda lesson: lesson.tokens, self.head.bundle.config.model)
        return [Part(group, sum(each.tokens for each in group), sum(map(self._predictions, group))) for group in groups]

    def _states(self, readings: list[Reading], everywhere: bool) -> tuple[Tensor, Tensor]:
        return last_states(self.head.bundle.network, readings, self.recipe.batch.recompute, everywhere)

    def _choices(self, part: Part, states: Tensor) -> Choices:
        network, readings = self.head.bundle.network, _readings(part)
        counts = [len(reading.ids if reading.wanted is None else reading.wanted) for reading in readings]
        if self.head.config.reader == "san":
            padded = pad_sequence(list(states.split(counts)), batch_first=True)
            outputs = network.heads[self.head.name](padded, *sides(readings, states.device)).split(1)
        else:
            outputs = network.outputs(self.head.name, states).split(counts)
        return FORMS[self.kind][0](outputs, part.lessons)

    def _summed(self, choices: Choices) -> Tensor:
        logits, gold, weights = choices.logits, *(torch.tensor(x, device=choices.logits.device) for x in choices[1:])
        losses = (
            (logits[:, 0] - gold) ** 2 if self.kind == "similarity" else F.cross_entropy(logits, gold, reduction="none")
        )
        return (losses * weights).sum()

    def _next_token_loss(self, readings: list[Reading], states: Tensor, scale: float) -> Tensor:
        network, ends = self.head.bundle.network, np.cumsum([len(reading.ids) for reading in readings])
        before = placed(np.delete(np.arange(ends[-1]), ends - 1), states.device)
        labels = np.array([token for reading in readings for token in reading.ids[1:]])
        return token_loss(network, ops.embed(before, states), labels, scale)

    def _validated(self) -> tuple[float, list[Choices]]:
        count = sum(part.predictions for part in self.valid)
        choices = [self._choices(part, self._states(_readings(part), everywhere=False)[0]) for part in self.valid]
        return sum(float(self._summed(each)) for each in choices) / count, choices


def _readings(part: Part) -> list[Reading]:
    return [reading for lesson in part.lessons for option in lesson.options for reading in option]
