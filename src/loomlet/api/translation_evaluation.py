"""`evaluate` for a translator."""

from pathlib import Path

from loomlet.data.corpus import Corpus
from loomlet.data.language import check_direction
from loomlet.data.parallel import Columns, choose_columns, read_pairs
from loomlet.data.token_cache import TokenCache
from loomlet.data.windowing import in_windows
from loomlet.messages import log
from loomlet.progress import progress
from loomlet.tasks import Scores
from loomlet.tasks.translate import mean_loss
from loomlet.tasks.translation_scores import bleu_metric, corpus_scores, extremes

from .inputs import Column
from .translator import Terms, Translator


def evaluate_translator(
    model: Translator,
    paths: list[Path],
    examples: int,
    *,
    beam: int | None = None,
    glossary: Terms = None,
    bleu_tokenize: str | None = None,
    source: Column | None = None,
    target: Column | None = None,
    header: bool | None = None,
    sheet: Column | None = None,
) -> Scores:
    bundle, config = model.bundle, model.bundle.config
    names = [None if name is None else str(name) for name in (source, target, sheet)]
    asked = Columns(source=names[0], target=names[1], header=header, sheet=names[2])
    rows = list(read_pairs(paths, choose_columns(paths, asked, *config.columns)))
    corpus = Corpus.survey(lambda: rows, " with ".join(map(str, paths)))
    if corpus.empty:
        log.warning("Skipped pairs: %s with an empty side.", f"{corpus.empty:,}")

    pairs, outputs, terms = list(corpus), list[str](), model.glossary(glossary)
    bleu = bleu_metric(pairs, bleu_tokenize)
    check_direction(config.languages, pairs)
    with progress("Translating") as show:
        for window in in_windows(pairs, lambda pair: pair[:1]):
            outputs += model.translate([source for source, _ in window], beam=beam, glossary=terms)
            show(len(outputs) / len(pairs), f"{len(outputs):,} lines")
    tokenised = TokenCache(bundle.stand_ins.encode_pairs(pairs), config.model.max_positions - 1)
    if tokenised.too_long:
        log.warning("The loss leaves out %s pairs that are too long for the model.", f"{tokenised.too_long:,}")
    with model.engine.running():
        loss = mean_loss(bundle, tokenised) if tokenised.count else None
    scores = corpus_scores(pairs, outputs, bleu) | {"loss": loss}
    return scores | extremes(pairs, outputs, examples) if examples > 0 else scores
