"""Documents, from text files, folders of them, and tables such as JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from loomlet.data.columns import Layout, Needs, open_columns
from loomlet.data.tables import TABLES
from loomlet.data.text import exact_text, read_lines, suffix_of
from loomlet.errors import LoomletError

Unit = Literal["file", "paragraph", "line"]


def read_documents(
    paths: Sequence[Path], unit: Unit | None, *, plain: Unit = "file", layout: Layout | None = None
) -> Iterator[str]:
    """Every document that is not blank. With no `unit`, one is a table's row, or the `plain` unit of a text file."""
    if unit not in (None, *get_args(Unit)):
        raise LoomletError(f"--documents cannot be {unit!r}. Use file, paragraph or line.")
    found = False
    for path in files_in(paths):
        for document in filter(str.strip, _documents(path, unit, plain, layout or Layout())):
            found = True
            yield document
    if not found:
        raise LoomletError(f"There is no text in {', '.join(map(str, paths))}. Check the path.")


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("*")):
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                yield file


def _documents(path: Path, unit: Unit | None, plain: Unit, layout: Layout) -> Iterator[str]:
    if suffix_of(path) in TABLES or layout != Layout():
        chosen = open_columns(path, layout, Needs())
        for (text,) in map(chosen.texts, chosen.table.written):
            yield from [text] if unit in (None, "file") else _split(text.replace("\r\n", "\n").split("\n"), unit)
    elif (unit or plain) == "file":
        yield exact_text(path)
    else:
        yield from _split(read_lines(path), unit or plain)


def _split(lines: Iterable[str], unit: Unit | None) -> Iterable[str]:
    if unit == "line":
        return lines
    return ("\n".join(run) for filled, run in groupby(lines, lambda line: bool(line.strip())) if filled)
