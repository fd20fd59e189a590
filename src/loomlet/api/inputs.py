"""The forms in which data may be handed to the library."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loomlet.config.schema import given
from loomlet.data.columns import Layout
from loomlet.errors import LoomletError

Data = str | PathLike[str] | Sequence[str | PathLike[str]] | Any  # or a pandas or Polars DataFrame
Column = str | int  # its name, or its number from 1
Columns = Column | Sequence[Column] | None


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


def layout_of(
    text: Columns, label: Column | None, header: bool | None, sheet: Column | None, choice: Columns = None
) -> Layout:
    label, sheet = (None if value is None else str(value) for value in (label, sheet))
    return Layout(text=_names(text), label=label, choice=_names(choice), header=header, sheet=sheet)


def _names(columns: Columns) -> tuple[str, ...]:
    return () if columns is None else (str(columns),) if isinstance(columns, str | int) else tuple(map(str, columns))


def applicable(task: str, allowed: Collection[str], **options: Any) -> dict[str, Any]:
    """The options that were given, provided that they all apply to the task."""
    options = given(options)
    if stray := [f"--{name}".replace("_", "-") for name in options if name not in allowed]:
        raise LoomletError(f"{stray[0]} does not apply to this model's task, {task}. Leave it out.")
    return options
