"""A number for a pair of texts: how alike they are, or how well one answers the other."""

import re
from collections.abc import Sequence

from loomlet.data.columns import as_number
from loomlet.data.labelled import Example
from loomlet.data.patterns import Pattern
from loomlet.data.tables import place
from loomlet.errors import LoomletError

from .classify import sequence_logits, sequence_windows, tokenise
from .head import DIGITS, Head, Prediction, Texts
from .lessons import Lesson
from .scoring import Case, Scored

THOUSANDS = Pattern(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def similarity(head: Head, inputs: Sequence[Texts]) -> list[Prediction]:
    outputs = sequence_logits(head, tokenise(head, inputs))[:, 0]
    scores = (outputs * head.config.scale + head.config.shift).round(DIGITS).tolist()
    return [Prediction(score if score == score else None, None) for score in scores]


def references(_: Head | None, examples: Sequence[Example]) -> list[float]:
    def number(example: Example) -> float:
        if (value := as_number(example.label)) is None:
            raise LoomletError(
                f"{place(example.path, example.line)}: the score {example.label[:40]!r} is not a number. "
                "Correct it, or pick another column with --label."
            )
        return value

    values, parted = list(map(number, examples)), [x for x in examples if re.search("[.,]", x.label)]
    has_hundreds = any(x.label.isdecimal() and value > 100 for x, value in zip(examples, values, strict=True))
    if has_hundreds and parted and all(THOUSANDS.fullmatch(x.label) for x in parted):
        raise LoomletError(
            f"{place(parted[0].path, parted[0].line)}: the score {parted[0].label} may have a thousands separator. "
            "Write the scores without any, or this one with a fourth decimal."
        )
    return values


def lessons(head: Head, examples: Sequence[Example], gold: list[float]) -> list[Lesson]:
    windows, config = sequence_windows(head, tokenise(head, [example.texts for example in examples])), head.config
    return [
        Lesson([text], (value - config.shift) / config.scale) for text, value in zip(windows, gold, strict=True) if text
    ]


def score(_: Head, examples: Sequence[Example], gold: list[float], results: Sequence[Prediction]) -> Scored:
    """A case's merit comes from its rank on both sides, since a model may score on a scale of its own."""
    from scipy import stats

    found = [result.prediction or 0.0 for result in results]
    varied = len(set(gold)) > 1 and len(set(found)) > 1
    scores = {
        name: 100 * float(correlation(gold, found).statistic) if varied else None
        for name, correlation in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr))
    }
    merits = 1 - abs(stats.rankdata(gold) - stats.rankdata(found)) / len(gold)
    return scores, list(map(Case, (example.texts for example in examples), gold, results, merits, strict=True))
