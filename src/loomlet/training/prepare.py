"""From a request to a model that is ready to train: data, vocabularies and first weights."""

from itertools import islice
from pathlib import Path

from loomlet.config.recipe import Download, Recipe
from loomlet.data.corpus import Corpus
from loomlet.data.download import fetch
from loomlet.data.parallel import Columns, read_pairs, recall_columns, settle_columns
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.models.translator import initialise
from loomlet.store.folder import Bundle, FolderConfig

VOCABULARY_SAMPLE = 12_000_000  # bytes of text to learn subwords from


def local_files(entries: tuple[str | Download, ...], folder: Path) -> list[Path]:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return [fetch(x.url, x.sha256) if isinstance(x, Download) else folder / x for x in entries]


def open_corpora(recipe: Recipe, data: list[Path], valid: list[Path]) -> tuple[Corpus, Corpus, Columns]:
    def survey(paths: list[Path], columns: Columns) -> Corpus:
        return Corpus.survey(lambda: read_pairs(paths, columns), " with ".join(map(str, paths)))

    columns = asked = Columns(source=recipe.source, target=recipe.target, header=recipe.header, sheet=recipe.sheet)
    if len(data) == 1:
        columns = settle_columns(data[0], asked)
        log.info("Translating from column %s to column %s.", columns.source, columns.target)
    train = survey(data, columns)
    if not valid:
        return *train.split(recipe.seed), columns
    recalled = recall_columns(valid[0], columns) if len(valid) == 1 else asked
    return train, survey(valid, asked if recalled == Columns() else recalled), columns


def new_bundle(recipe: Recipe, corpus: Corpus, columns: Columns) -> Bundle:
    size, joint = recipe.tokenizer.vocab_size, recipe.tokenizer.kind == "subwords"
    if not joint:
        source, target = (learn_words((pair[side] for pair in corpus), size) for side in (0, 1))
    elif size is None:
        raise LoomletError("A vocabulary of subwords needs a size, such as tokenizer.vocab_size=8000.")
    else:
        stride = 1 + (corpus.source_bytes + corpus.target_bytes) // VOCABULARY_SAMPLE
        source = target = learn_subwords([text for pair in islice(corpus, 0, None, stride) for text in pair], size)
    config = FolderConfig(
        model=recipe.model,
        decoding=recipe.decoding,
        joint_vocabulary=joint,
        longest=recipe.longest,
        source=columns.source,
        target=columns.target,
        header=columns.header,
    )
    bundle = Bundle.blank(config, source, target)
    initialise(bundle.network, recipe.model, recipe.seed)
    return bundle
