"""Multiple choice. An input is its context and then its choices; each is scored with the context, alone."""

import string
from collections.abc import Sequence

import numpy as np

from loomlet.data.columns import as_number
from loomlet.data.labelled import Example
from loomlet.data.tables import place
from loomlet.errors import LoomletError

from .classify import sequence_logits, sequence_windows, tokenise
from .head import BLANK, DIGITS, Head, Prediction, Texts, likeliest, softmax
from .lessons import Lesson
from .scoring import Case, Scored
from .windows import Tokens


def _offered(texts: Texts) -> list[str]:
    return [choice for choice in texts[1:] if choice.strip()]


def _pairs(head: Head, inputs: Sequence[Texts]) -> list[list[Tokens]]:
    return tokenise(head, [(texts[0], choice) for texts in inputs for choice in _offered(texts)])


def choose(head: Head, inputs: Sequence[Texts], *, top: int = 0) -> list[Prediction]:
    logits, results = iter(np.nan_to_num(sequence_logits(head, _pairs(head, inputs))[:, 0], nan=-1e30)), []
    for choices in map(_offered, inputs):
        if not choices:
            results.append(BLANK)
            continue
        probabilities = softmax(np.array([next(logits) for _ in choices]))
        others = likeliest(probabilities, top, choices.__getitem__) if top else None
        results.append(Prediction(choices[probabilities.argmax()], round(float(probabilities.max()), DIGITS), others))
    return results


def first_number(examples: Sequence[Example], otherwise: int) -> int:
    """Whether the labels count from 0 or from 1, if any shows it."""
    if any(as_number(example.label) == 0 for example in examples):
        return 0
    return 1 if any(as_number(example.label) == len(example.texts) - 1 for example in examples) else otherwise


def _by_text(example: Example) -> str | None:
    label, choices = example.label, example.texts[1:]
    return label if label in choices else next((x for x in choices if x.casefold() == label.casefold()), None)


def _by_place(example: Example, first: int) -> str | None:
    label, choices = example.label.casefold(), example.texts[1:]
    numbered = dict[float | None, str](enumerate(choices, first))
    by_letter = dict(zip(string.ascii_lowercase, choices, strict=False))
    return numbered.get(as_number(label)) or by_letter.get(label.strip("()."))


def references(head: Head, examples: Sequence[Example]) -> list[str]:
    """The right choice's text. A label that could be a text or a place is read in the way that fits more labels."""
    first = first_number(examples, head.config.first_choice)
    texts, places = list(map(_by_text, examples)), [_by_place(example, first) for example in examples]
    usual, other = (texts, places) if sum(map(bool, texts)) >= sum(map(bool, places)) else (places, texts)
    found = []
    for example, right, otherwise in zip(examples, usual, other, strict=True):
        if not (right := right or otherwise):
            raise LoomletError(
                f"{place(example.path, example.line)}: the label {example.label[:40]!r} is not the text, the letter or "
                f"the number (from {first}) of one of its {len(_offered(example.texts))} choices. "
                "Check --label and --choice."
            )
        found.append(right)
    return found


def lessons(head: Head, examples: Sequence[Example], gold: list[str]) -> list[Lesson]:
    windows, found = iter(sequence_windows(head, _pairs(head, [example.texts for example in examples]))), []
    for example, right in zip(examples, gold, strict=True):
        choices = _offered(example.texts)
        if all(options := [next(windows) for _ in choices]) and len(choices) > 1:
            found.append(Lesson(options, choices.index(right)))
    return found


def score(_: Head, examples: Sequence[Example], gold: list[str], results: Sequence[Prediction]) -> Scored:
    cases = [
        Case(example.texts, right, result, float(result.prediction == right))
        for example, right, result in zip(examples, gold, results, strict=True)
    ]
    return {"accuracy": 100 * float(np.mean([case.merit for case in cases]))}, cases
