"""BLEU and chrF, by sacreBLEU."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from loomlet.config.schema import suggest
from loomlet.data.corpus import Pair
from loomlet.data.memories import untagged
from loomlet.errors import LoomletError

from . import Scores


def bleu_metric(tokenize: str | None = None) -> BLEU:
    if tokenize and tokenize not in BLEU.TOKENIZERS:
        raise LoomletError(f"sacreBLEU has no tokenizer {tokenize!r}. {suggest(tokenize, list(BLEU.TOKENIZERS))}")
    try:
        return BLEU(tokenize=tokenize, force=True)  # force: text that is already tokenised is no mistake
    except (ImportError, RuntimeError, OSError) as error:
        raise LoomletError(f"sacreBLEU cannot use the tokenizer {tokenize!r}: {str(error).strip()}") from error


def corpus_scores(pairs: Sequence[Pair], outputs: Sequence[str], bleu: BLEU) -> Scores:
    outputs, references = list(map(untagged, outputs)), [[untagged(target) for _, target in pairs]]
    return {
        "bleu": bleu.corpus_score(outputs, references).score,
        "chrf": CHRF().corpus_score(outputs, references).score,
        "signature": str(bleu.get_signature()),
        "examples": len(pairs),
    }


def extremes(pairs: Sequence[Pair], outputs: Sequence[str], count: int) -> Scores:
    """The best and the worst translations, by each one's chrF."""
    metric, cases = CHRF(), []
    for pair, written in zip(pairs, outputs, strict=True):
        source, target, output = map(untagged, (*pair, written))
        score = metric.sentence_score(output, [target]).score
        cases.append({"input": source, "reference": target, "output": output, "chrf": score})
    cases.sort(key=lambda case: case["chrf"])
    return {"best": cases[::-1][:count], "worst": cases[:count]}
