"""A number for a pair of texts: how alike they are, or how well one answers the other."""

from collections.abc import Sequence

from loomlet.data.columns import as_number
from loomlet.data.labelled import Example
from loomlet.errors import LoomletError

from .classify import sequence_logits, tokenise
from .head import DIGITS, Head, Prediction, Texts
from .scoring import Case, Scored


def similarity(head: Head, inputs: Sequence[Texts]) -> list[Prediction]:
    scores = sequence_logits(head, tokenise(head, inputs))[:, 0].round(DIGITS).tolist()
    return [Prediction(score if score == score else None, None) for score in scores]


def references(_: Head, examples: Sequence[Example]) -> list[float]:
    def number(example: Example) -> float:
        if (value := as_number(example.label)) is None:
            raise LoomletError(
                f"{example.path}, line {example.line}: the score {example.label[:40]!r} is not a number. "
                "Correct it, or pick another column with --label."
            )
        return value

    return list(map(number, examples))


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
    return scores, list(map(Case, (example.texts for example in examples), gold, results, merits))
