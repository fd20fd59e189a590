"""Reading a model's files, any of which may be damaged or hostile."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from loomlet.errors import LoomletError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames a failure on that file or folder."""
    try:
        yield
    except LoomletError:
        raise
    except Exception as error:  # tokenizers raises nothing narrower
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, MemoryError) or "allocate memory" in cause:
            raise LoomletError(f"{path} does not fit in memory. Use a smaller model, or allow more memory.") from error
        raise LoomletError(f"{path} is damaged or incomplete; copy or download it again. {cause}") from error


def read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    with reading(path):
        return {**json.loads(path.read_bytes())}


def inside(folder: Path, name: str, named_by: str) -> Path:
    path = PureWindowsPath(name)  # knows both separators, and drives
    if path.anchor or ".." in path.parts:
        raise LoomletError(f"{folder / named_by} names {name!r}, which is outside the model's folder. Correct it.")
    return folder / name
