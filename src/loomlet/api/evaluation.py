"""`evaluate`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from loomlet.data.corpus import Corpus
from loomlet.data.parallel import Columns, choose_columns, read_pairs
from loomlet.data.token_cache import TokenCache, in_lists
from loomlet.messages import log
from loomlet.progress import progress
from loomlet.tasks import Scores
from loomlet.tasks.translate import mean_loss
from loomlet.tasks.translation_scores import bleu_metric, corpus_scores, extremes

from .inputs import Data, as_paths, is_frame, write_frame
from .loading import load
from .translator import WINDOW, Translator


def evaluate(
    model: Translator | str | Path,
    data: Data,
    *,
    beam: int | None = None,
    examples: int = 0,
    bleu_tokenize: str | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Scores:
    """Score a model against references. With `examples`, that many `best` and `worst` cases come too."""
    model, bleu = model if isinstance(model, Translator) else load(model), bleu_metric(bleu_tokenize)
    bundle, config = model.bundle, model.bundle.config
    with TemporaryDirectory() as folder:
        paths = [write_frame(data, Path(folder, "frame.jsonl"))] if is_frame(data) else as_paths(data)
        names = [None if name is None else str(name) for name in (source, target)]
        asked = Columns(source=names[0], target=names[1], header=header, sheet=sheet)
        remembered = Columns(source=config.source, target=config.target, header=config.header)
        rows = list(read_pairs(paths, choose_columns(paths, asked, remembered)))
    corpus = Corpus.survey(lambda: rows, "The DataFrame" if is_frame(data) else " with ".join(map(str, paths)))
    if corpus.empty:
        log.warning("Skipped pairs: %s with an empty side.", f"{corpus.empty:,}")

    pairs, outputs = list(corpus), list[str]()
    with progress("Translating") as show:
        for window in in_lists(pairs, WINDOW):
            outputs += model.translate([source for source, _ in window], beam=beam)
            show(len(outputs) / len(pairs), f"{len(outputs):,} lines")
    tokenised = TokenCache(pairs, bundle.source, bundle.target, config.model.max_positions - 1)
    if tokenised.too_long:
        log.warning("The loss leaves out %s pairs that are too long for the model.", f"{tokenised.too_long:,}")
    with model.engine.running():
        loss = mean_loss(bundle.network, tokenised) if tokenised.count else None
    scores = corpus_scores(pairs, outputs, bleu) | {"loss": loss}
    return scores | extremes(pairs, outputs, examples) if examples > 0 else scores
