"""The forms in which data may be handed to the library."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from loomlet.data.columns import Layout
from loomlet.errors import LoomletError

Data = str | PathLike[str] | Sequence[str | PathLike[str]] | Any  # or a pandas or Polars DataFrame
Column = str | int  # its name, or its number from 1
Columns = Column | Sequence[Column] | None
Item = TypeVar("Item")

WINDOW_TEXTS, WINDOW_CHARACTERS = 2048, 1 << 19


def is_frame(data: Data) -> bool:
    return hasattr(data, "columns")


def as_paths(data: Data) -> list[Path]:
    entries: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(entry, str | PathLike) for entry in entries):
        raise LoomletError("Data must be a file's path, a list of paths, or a pandas or Polars DataFrame.")
    return [Path(entry).expanduser() for entry in entries]


def write_frame(frame: Any, path: Path) -> Path:
    """Save a DataFrame as JSON Lines, so that it is read as any table is."""
    if hasattr(frame, "write_ndjson"):
        frame.write_ndjson(path)
    elif frame.columns.is_unique:
        frame.to_json(path, orient="records", lines=True)
    else:
        raise LoomletError("The DataFrame has several columns of the same name. Rename them.")
    return path


@contextmanager
def as_files(data: Data) -> Iterator[list[Path]]:
    """The data's paths. A DataFrame is saved to a file for as long as it is needed."""
    if not is_frame(data):
        yield as_paths(data)
        return
    with TemporaryDirectory() as folder:
        path = write_frame(data, Path(folder, "DataFrame.jsonl"))
        try:
            yield [path]
        except LoomletError as error:
            raise LoomletError(str(error).replace(str(path), "The DataFrame")) from None


def layout_of(text: Columns, label: Column | None, header: bool | None, sheet: Column | None) -> Layout:
    columns = [] if text is None else [text] if isinstance(text, str | int) else text
    label, sheet = (None if value is None else str(value) for value in (label, sheet))
    return Layout(text=tuple(map(str, columns)), label=label, header=header, sheet=sheet)


def applicable(task: str, allowed: Collection[str], **options: Any) -> dict[str, Any]:
    """The options that were given, provided that they all apply to the task."""
    given = {name: value for name, value in options.items() if value is not None}
    if stray := [f"--{name}".replace("_", "-") for name in given if name not in allowed]:
        raise LoomletError(f"{stray[0]} does not apply to this model's task, {task}. Leave it out.")
    return given


def is_full(count: int, characters: int) -> bool:
    """Whether texts are enough to be sorted into batches together."""
    return count >= WINDOW_TEXTS or characters >= WINDOW_CHARACTERS


def in_windows(items: Iterable[Item], texts: Callable[[Item], Iterable[str]]) -> Iterator[list[Item]]:
    window, characters = list[Item](), 0
    for item in items:
        window.append(item)
        characters += sum(map(len, texts(item)))
        if is_full(len(window), characters):
            yield window
            window, characters = [], 0
    if window:
        yield window
