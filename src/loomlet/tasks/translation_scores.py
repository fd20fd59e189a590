"""BLEU and chrF, by sacreBLEU."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from loomlet.config.schema import suggest
from loomlet.data.corpus import Pair
from loomlet.data.marks import SCRIPTS_WITHOUT_SPACES
from loomlet.data.memories import untagged
from loomlet.data.patterns import Pattern
from loomlet.errors import LoomletError

from . import Scores

UNSPACED = Pattern(f"[{SCRIPTS_WITHOUT_SPACES}]")


def bleu_metric(pairs: Sequence[Pair], tokenize: str | None = None) -> BLEU:
    """By default it counts words, or characters where the references have no spaces to mark words."""
    sample = "".join(target for _, target in pairs[:1000])
    if not tokenize and len(UNSPACED.findall(sample)) > 5 * sample.count(" "):
        tokenize = "char"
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
