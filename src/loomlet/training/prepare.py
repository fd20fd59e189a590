"""From a request to a model that is ready to train: data, vocabularies and first weights."""

from itertools import islice
from pathlib import Path

from loomlet.config.recipe import Download, Recipe
from loomlet.data.corpus import Corpus
from loomlet.data.download import fetch
from loomlet.data.parallel import Columns, choose_columns, read_pairs
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.errors import LoomletError
from loomlet.machine import memory
from loomlet.models.translator import initialise
from loomlet.store.folder import Bundle, FolderConfig

from .auto import block_weights

VOCABULARY_SAMPLE = 12_000_000  # bytes of text to learn subwords from


def local_files(entries: tuple[str | Download, ...], folder: Path) -> list[Path]:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return [fetch(x.url, x.sha256) if isinstance(x, Download) else folder / x for x in entries]


def open_corpora(recipe: Recipe, data: list[Path], valid: list[Path]) -> tuple[Corpus, Corpus, Columns]:
    def survey(paths: list[Path], columns: Columns) -> Corpus:
        return Corpus.survey(lambda: read_pairs(paths, columns), " with ".join(map(str, paths)))

    asked = Columns(source=recipe.source, target=recipe.target, header=recipe.header, sheet=recipe.sheet)
    columns = choose_columns(data, asked)
    train = survey(data, columns)
    if not valid:
        return *train.split(recipe.seed), columns
    return train, survey(valid, choose_columns(valid, asked, columns)), columns


def new_bundle(recipe: Recipe, corpus: Corpus, columns: Columns) -> Bundle:
    needed = 20 * block_weights(recipe.model)  # weights, gradients, moments and the best so far
    if needed > (present := memory()):
        raise LoomletError(
            f"This model needs over {needed / 1e9:,.0f} GB to train, and there are {present / 1e9:,.0f}. "
            "Lower model.width, model.ffn_width or the number of layers."
        )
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
