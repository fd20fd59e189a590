"""The training and validation text of a recipe."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from loomlet.config.pretraining import Keep, PretrainingRecipe
from loomlet.data.columns import Layout
from loomlet.data.documents import announce_column, files_in, has_table, no_text, stream_documents
from loomlet.data.holding_out import check_apart
from loomlet.data.raw_text import Piece, RawText, joined
from loomlet.errors import LoomletError
from loomlet.messages import log

TELLING = 25  # characters; a shorter line may recur by chance


def text_files(entries: tuple[str, ...], folder: Path) -> list[Path]:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return list(files_in(folder / entry for entry in entries))


def _layout(recipe: PretrainingRecipe) -> Layout:
    return Layout(text=recipe.text, header=recipe.header, sheet=recipe.sheet)


def surveyed(recipe: PretrainingRecipe, folder: Path, hold_out: bool) -> RawText:
    paths, layout = text_files(recipe.data, folder), _layout(recipe)
    announce_column(paths, layout)
    text = RawText(
        lambda: stream_documents(paths, recipe.documents, "file", layout),
        recipe.keep, recipe.split_seed, hold_out, folder / "checkpoint",
    )  # fmt: skip
    if text.duplicates or text.filtered:
        filtered = f", {text.filtered:,} by the settings under `keep`" * (recipe.keep != Keep())
        log.info(f"Dropped documents: {text.duplicates:,} duplicates{filtered}.")
    if not text.count and text.filtered:
        raise LoomletError("No document passes the settings under `keep`. Loosen them.")
    if not text.count:
        raise no_text([Path(entry) for entry in recipe.data])
    return text


def given_text(recipe: PretrainingRecipe, folder: Path) -> Iterator[Piece]:
    """The validation files. Column options that a training table needs do not make plain text a table."""
    paths = text_files(recipe.valid, folder)
    layout = _layout(recipe) if has_table(paths) or not has_table(text_files(recipe.data, folder)) else Layout()
    for number, document in enumerate(stream_documents(paths, recipe.documents, "file", layout)):
        yield from (Piece(number, text) for text in document)


def opening_of(text: Iterable[Piece], characters: int) -> list[str]:
    found = []
    for piece in text:
        found.append(piece._replace(text=piece.text[:characters]))
        if (characters := characters - len(piece.text)) <= 0:
            break
    return list(filter(str.strip, joined(found)))


def watched(train: Iterable[Piece], valid: list[str]) -> Iterator[Piece]:
    """The training text, whose lines are compared on the way with those of the validation text."""
    lines = [line for text in valid for line in text.split("\n") if line.strip()]
    lines = [line for line in lines if len(line) >= TELLING] or lines
    wanted, seen = set(lines), set[str]()
    for piece in train:
        seen |= wanted.intersection(piece.text.split("\n"))
        yield piece
    check_apart(lines, seen)
