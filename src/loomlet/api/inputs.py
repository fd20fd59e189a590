"""The forms in which data may be handed to the library."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from loomlet.errors import LoomletError

Data = str | PathLike[str] | Sequence[str | PathLike[str]] | Any  # or a pandas or Polars DataFrame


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
    else:
        frame.to_json(path, orient="records", lines=True)
    return path
