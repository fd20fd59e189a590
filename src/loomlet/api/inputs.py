"""The forms in which data may be handed to the library."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from json import JSONEncoder
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loomlet.config.schema import given
from loomlet.data.columns import Layout
from loomlet.data.table_formats import cell_text
from loomlet.errors import LoomletError

from .model import checked_text

Data = str | PathLike[str] | Sequence[str | PathLike[str]] | Any  # or a pandas or Polars DataFrame
Column = str | int  # its name, or its number from 1
Columns = Column | Sequence[Column] | None


def is_frame(data: Data) -> bool:
    return hasattr(data, "columns")


def checked_list(inputs: Any, wanted: str = "a text or a list of texts") -> Iterable[Any]:
    """A frame or a dict would give the names of its columns or its keys."""
    if is_frame(inputs) or isinstance(inputs, Mapping) or not isinstance(inputs, Iterable):
        raise LoomletError(f"The input must be {wanted}, not a {type(inputs).__name__}.")
    return inputs


def each_text(texts: str | Iterable[str]) -> Iterator[str]:
    return map(checked_text, [texts] if isinstance(texts, str) else checked_list(texts))


def as_paths(data: Data, what: str = "Data", other: str = "a pandas or Polars DataFrame") -> list[Path]:
    entries: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(entry, str | PathLike) for entry in entries):
        raise LoomletError(f"{what} must be a file's path, a list of paths, or {other}.")
    return [Path(entry).expanduser() for entry in entries]


def _storable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else cell_text(value) if isinstance(value, bytes) else str(value)


def write_frame(frame: Any, path: Path) -> Path:
    """Save a DataFrame as JSON Lines, so that it is read as any table is."""
    if hasattr(frame, "iter_rows"):  # Polars
        rows = frame.iter_rows()
    elif hasattr(frame, "itertuples"):
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    else:
        raise LoomletError(f"A {type(frame).__name__} is not read. Turn it into a pandas or Polars DataFrame.")
    if len(set(names := list(map(str, frame.columns)))) < len(names):
        raise LoomletError("The DataFrame has several columns of the same name. Rename them.")
    encode = JSONEncoder(skipkeys=True, default=_storable).encode
    with path.open("w", encoding="utf-8") as file:
        file.writelines(encode(dict(zip(names, row, strict=True))) + "\n" for row in rows)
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
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return () if columns is None else (str(columns),)
    return tuple(map(str, columns))


def applicable(task: str, allowed: Collection[str], **options: Any) -> dict[str, Any]:
    """The options that were given, provided that they all apply to the task."""
    options = given(options)
    if stray := [f"--{name}".replace("_", "-") for name in options if name not in allowed]:
        raise LoomletError(f"{stray[0]} does not apply to this model's task, {task}. Leave it out.")
    return options
