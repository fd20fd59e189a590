"""The ways in which a single stack's outputs become choices to be scored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .lessons import Lesson


class Choices(NamedTuple):
    logits: Tensor  # [N, classes]; -∞ where a row has fewer
    gold: list[Any]  # [N]
    weights: list[float]  # [N]


def option_means(outputs: Sequence[Tensor], lessons: Sequence[Lesson]) -> Tensor:
    """From each reading's outputs, each option's mean over places and then over windows, [options, outputs]."""
    windows = torch.stack([each.mean(0) for each in outputs])
    sizes = [len(option) for lesson in lessons for option in lesson.options]
    return windows if len(windows) == len(sizes) else torch.stack([part.mean(0) for part in windows.split(sizes)])


def among_outputs(outputs: Sequence[Tensor], lessons: Sequence[Lesson]) -> Choices:
    return Choices(option_means(outputs, lessons), [each.gold for each in lessons], [each.weight for each in lessons])


def among_options(outputs: Sequence[Tensor], lessons: Sequence[Lesson]) -> Choices:
    scores = option_means(outputs, lessons)[:, 0].split([len(lesson.options) for lesson in lessons])
    return Choices(_padded(scores), [lesson.gold for lesson in lessons], [1.0] * len(lessons))


def at_each_place(outputs: Sequence[Tensor], lessons: Sequence[Lesson]) -> Choices:
    gold = [label for lesson in lessons for label in lesson.gold]
    return Choices(torch.cat(list(outputs)), gold, [1.0] * len(gold))


def among_places(outputs: Sequence[Tensor], lessons: Sequence[Lesson]) -> Choices:
    """A start and an end for each reading."""
    gold = [place for lesson in lessons for place in lesson.gold]
    return Choices(_padded(outputs).mT.flatten(0, 1), gold, [1.0] * len(gold))


def _padded(rows: Sequence[Tensor]) -> Tensor:
    return pad_sequence(list(rows), batch_first=True, padding_value=-torch.inf)
