"""The training and validation pairs of a recipe, and their languages."""

from pathlib import Path

from loomlet.config.recipe import Download, Recipe
from loomlet.data.corpus import Corpus, Pair
from loomlet.data.download import fetch
from loomlet.data.headings import language_code
from loomlet.data.holding_out import check_apart
from loomlet.data.language import Languages, main_language
from loomlet.data.parallel import Columns, choose_columns, read_pairs
from loomlet.data.text import suffix_of


def local_files(entries: tuple[str | Download, ...], folder: Path) -> list[Path]:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return [fetch(x.url, x.sha256) if isinstance(x, Download) else folder / x for x in entries]


def open_corpora(
    recipe: Recipe, data: list[Path], valid: list[Path], remembered: list[Columns]
) -> tuple[Corpus, Corpus, Columns]:
    def survey(paths: list[Path], columns: Columns) -> Corpus:
        return Corpus.survey(lambda: read_pairs(paths, columns), " with ".join(map(str, paths)))

    asked = Columns(source=recipe.source, target=recipe.target, header=recipe.header, sheet=recipe.sheet)
    columns = choose_columns(data, asked, *remembered)
    train = survey(data, columns)
    if not valid:
        return *train.split(recipe.split_seed), columns
    given = survey(valid, choose_columns(valid, asked, columns))
    check_apart([source for source, _ in given], (source for source, _ in train))
    return train, given, columns


def languages_of(data: list[Path], columns: Columns, sample: list[Pair]) -> Languages:
    """As the columns or the files' suffixes name them, or else as they seem to be."""
    names = [columns.source, columns.target] if len(data) == 1 else [suffix_of(path) for path in data]
    source, target = (language_code(names[i]) or main_language([pair[i] for pair in sample]) for i in (0, 1))
    return source, target
