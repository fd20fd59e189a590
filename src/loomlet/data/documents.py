"""Documents, from text files, folders of them, and tables such as JSON Lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from loomlet.data.columns import Chosen, Layout, Needs, open_columns
from loomlet.data.table_formats import listed
from loomlet.data.tables import TABLES
from loomlet.data.text import read_lines, suffix_of
from loomlet.errors import LoomletError

Unit = Literal["file", "paragraph", "line"]
PIECE = 1 << 14  # about so many characters of a document are handled at a time
PROSE = re.compile(r"[^\W\d] [^\W\d]")
WORD_END = re.compile(r"(?<=\S)\s")  # tokenizers cut here too, so a text's pieces give the tokens of the whole


def read_documents(
    paths: Sequence[Path], unit: Unit | None, *, plain: Unit = "file", layout: Layout | None = None
) -> Iterator[str]:
    """Every document that is not blank. With no `unit`, one is a table's row, or the `plain` unit of a text file."""
    found = False
    announce_column(paths, layout or Layout())
    for document in filter(str.strip, map("".join, stream_documents(paths, unit, plain, layout or Layout()))):
        found = True
        yield document
    if not found:
        raise no_text(paths)


def announce_column(paths: Sequence[Path], layout: Layout) -> None:
    """Say where the first table has its text, unless the user has said so."""
    tables = (path for path in files_in(paths) if _is_table(path) and path.is_file())
    if not layout.text and (path := next(tables, None)):
        _text_column(path, layout).announce()


def no_text(paths: Sequence[Path]) -> LoomletError:
    return LoomletError(f"There is no text in {', '.join(map(str, paths))}. Check the path.")


def stream_documents(paths: Sequence[Path], unit: Unit | None, plain: Unit, layout: Layout) -> Iterator[Iterable[str]]:
    """Each document in pieces, so that none need fit in memory. Blank ones come too."""
    if unit not in (None, *get_args(Unit)):
        raise LoomletError(f"--documents cannot be {unit!r}. Use file, paragraph or line.")
    files = list(files_in(paths))
    all_tables = layout != Layout() and not has_table(files)  # whatever their names
    for path in files:
        if all_tables or _is_table(path):
            chosen = _text_column(path, layout)
            for (text,) in map(chosen.texts, chosen.table.below_header):
                text = "\n".join(lines) if (lines := listed(text)) and all(lines) else text
                yield from _split(text.replace("\r\n", "\n").split("\n"), unit or "file")
        else:
            yield from _split(read_lines(path, tail=True), unit or plain)


def has_table(files: Iterable[Path]) -> bool:
    return any(map(_is_table, files))


def _is_table(path: Path) -> bool:
    """Some tools write JSON Lines under a name with no suffix."""
    if suffix_of(path) or not path.is_file():
        return suffix_of(path) in TABLES
    return next(read_lines(path), "").startswith('{"')


def _text_column(path: Path, layout: Layout) -> Chosen:
    """A name such as `input` does not settle it, if most of the text is elsewhere."""
    chosen = open_columns(path, layout, Needs(every_column=False))
    table, (index,) = chosen.table, chosen.text
    if layout.text or table.find("text") == [index]:
        return chosen
    columns = list(zip(*table.sample, strict=True))
    most = max(sum(map(len, filter(PROSE.search, cells))) for cells in columns)
    if most > 3 * sum(map(len, columns[index])):
        raise LoomletError(
            f"{path} leaves it open which column of text to read, among: {table.describe()}. "
            "Give --text a name or number."
        )
    return chosen


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Inside a folder, what is hidden is passed over, and so are the folders of training runs."""
    for path in paths:
        if path.is_dir():
            inner = (each for each in sorted(path.iterdir()) if not each.name.startswith("."))
            plain = (each for each in inner if each.is_file() or (each.is_dir() and not each.is_symlink()))
            yield from files_in(each for each in plain if not (each / "checkpoint" / "request.json").exists())
        else:
            yield path


def _split(lines: Iterable[str], unit: Unit) -> Iterable[Iterable[str]]:
    if unit == "file":
        return [pieces_of(lines)]
    if unit == "line":
        return ([line] if len(line) < PIECE else pieces_of([line]) for line in lines)
    return (pieces_of(run) for filled, run in groupby(lines, lambda line: bool(line.strip())) if filled)


def pieces_of(lines: Iterable[str]) -> Iterator[str]:
    held, size = list[str](), 0
    for line in lines:
        held.append(line)
        size += len(line) + 1
        if size > PIECE and line.strip():
            text, start = "\n".join(held), 0
            while cut := WORD_END.search(text, start + 2 * PIECE):
                yield text[start : cut.start()]
                start = cut.start()
            end = len(text.rstrip())
            yield text[start:end]
            held, size = [text[end:]], 0
    yield "\n".join(held)
