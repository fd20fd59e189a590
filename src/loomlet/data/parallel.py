"""Sentence pairs, from two line-aligned files or from two columns of a table."""

import re
from collections.abc import Iterator, Sequence
from copy import replace
from itertools import zip_longest
from pathlib import Path

from msgspec import Struct

from loomlet.data.headings import HEADING, REGION, language_code, side_of
from loomlet.data.language import same_language
from loomlet.data.table_formats import fold, is_sheet_error, listed
from loomlet.data.tables import MEMORIES, TABLES, Table, open_table
from loomlet.data.text import read_lines, suffix_of
from loomlet.errors import LoomletError
from loomlet.messages import log


class Columns(Struct, frozen=True, kw_only=True):
    """Where a table keeps its pairs. Whatever is None is settled from the table itself."""

    source: str | None = None  # a column's name, or its number from 1
    target: str | None = None
    header: bool | None = None
    sheet: str | None = None
    leftmost: bool = False  # of more than two columns of text, the first two are taken


def read_pairs(paths: Sequence[Path], columns: Columns) -> Iterator[tuple[str, str]]:
    """Every (source, target) pair, those with an empty side included."""
    if len(paths) == 2:
        yield from _aligned_pairs(*paths)
    elif len(paths) == 1:
        table, source, target = _open(paths[0], columns)
        yield from ((_text(row[source]), _text(row[target])) for row in table.rows)
    else:
        raise LoomletError(
            f"Parallel text cannot be {len(paths)} files. Give two line-aligned files, source first, or one table."
        )


def _text(cell: str) -> str:
    """Of a list of references, the first."""
    return (listed(cell) or [cell])[0] if cell.startswith('["') else "" if is_sheet_error(cell) else cell


def settle_columns(path: Path, columns: Columns) -> Columns:
    """The columns that `read_pairs` uses: by name where the table has a header, by number where not."""
    table, source, target = _open(path, columns)
    return replace(columns, source=table.label(source), target=table.label(target), header=bool(table.names))


def recall_columns(path: Path, remembered: Columns) -> Columns:
    """The remembered columns if they fit this file, or else none."""
    # A header is looked for afresh: numbers remembered from a table without one say nothing about a table
    # with one. A remembered sheet that is gone need not spoil the columns.
    for sheet in dict.fromkeys([remembered.sheet, None]):
        try:
            table, _, _ = _open(path, replace(remembered, header=None, sheet=sheet))
        except LoomletError:
            continue
        if remembered.header in (None, bool(table.names)):
            return replace(remembered, sheet=sheet)
    return Columns()


def choose_columns(paths: Sequence[Path], asked: Columns, *remembered: Columns) -> Columns:
    """The columns to read: those asked for, or else the first remembered ones that fit. The user is told."""
    if len(paths) == 2:
        endings = [{suffix[1:] for suffix in path.suffixes} for path in paths]
        if asked.source in endings[1] - endings[0] and asked.target in endings[0] - endings[1]:
            raise LoomletError(f"The source is {asked.source}, so give {paths[1]} before {paths[0]}.")
        if suffix_of(paths[0]) in (".srt", ".vtt"):
            raise LoomletError(
                f"{paths[0]} holds subtitles, whose lines need not match another file's. "
                "Align them into a table or a memory first."
            )
        if all(map(_is_table, paths)):
            raise LoomletError(f"{paths[0]} and {paths[1]} are both tables, and only one is read. Join them first.")
    if len(paths) != 1 or (paths[0].exists() and not paths[0].is_file()):  # a pipe can be read only once
        return asked
    if (asked.source, asked.target, asked.header) == (None, None, None):
        sheets = (replace(each, sheet=asked.sheet or each.sheet) for each in remembered if each.source)
        fitting = (recall_columns(paths[0], each) for each in sheets)
        if found := next((each for each in fitting if each.source and asked.sheet in (None, each.sheet)), None):
            asked = found
        elif remembered and (last := remembered[-1]).source:
            log.warning(f"{paths[0]} lacks the model's columns, {last.source} and {last.target}.")
    columns = settle_columns(paths[0], asked)
    log.info(f"{paths[0].name}: the source is column {columns.source}, and the target column {columns.target}.")
    return columns


def _is_table(path: Path) -> bool:
    """With two columns of text or more. With one, it may be a side's lines."""
    try:
        table = open_table(path, header=False) if path.is_file() and suffix_of(path) in TABLES + MEMORIES else None
    except LoomletError:
        return False
    return bool(table and sum(map(table.has_letters, range(table.width))) > 1)


def _aligned_pairs(source_path: Path, target_path: Path) -> Iterator[tuple[str, str]]:
    sources = targets = 0
    uneven = False
    for source, target in zip_longest(read_lines(source_path), read_lines(target_path)):
        sources += source is not None
        targets += target is not None
        if source is not None and target is not None:
            yield source, target
        elif (source or target or "").strip():  # blank lines past the other file's end are no difference
            uneven = True
    if uneven:
        raise LoomletError(
            f"{source_path} has {sources:,} lines but {target_path} has {targets:,}. "
            "Each line must translate the same line of the other file: find where they drift apart."
        )


def _open(path: Path, columns: Columns) -> tuple[Table, int, int]:
    """The table, and the indices of its source and target columns."""
    named = [name for name in (columns.source, columns.target) if name and not name.isdecimal()]

    def is_header(rows: list[list[str]], index: int) -> bool:
        cells = rows[index]
        if named and all(columns_called(name, cells) for name in named):
            return True
        headings = {
            at: name for at, name in enumerate(map(fold, cells)) if name != "id" and re.fullmatch(HEADING, name)
        }
        found, above = len(set(headings.values())) >= 2, rows[index - 1] if index else []
        may_be_a_pair = sum(bool(cell) for at, cell in enumerate(above) if at in headings) >= 2
        if found and may_be_a_pair and sum(map(bool, above)) >= sum(map(bool, cells)):
            first, second = (", ".join(cell[:30] for cell in row if cell) for row in (above, cells))
            raise LoomletError(
                f"{path} has {second!r} under {first!r}, which could be a header of two rows, or two pairs. "
                "Make the first row a header, such as source,target."
            )
        return found

    header = is_header if columns.header is None or (columns.header and named) else columns.header
    table = open_table(path, header=header, sheet=columns.sheet)
    source = None if columns.source is None else _find(table, columns.source, "--source")
    target = None if columns.target is None else _find(table, columns.target, "--target")
    if source is None or target is None:
        source, target = _complete(table, source, target, columns.leftmost)
    if source == target:
        raise LoomletError(f"--source and --target are the same column of {path}. Pick two: {table.describe()}.")
    return table, source, target


def columns_called(column: str, names: list[str]) -> list[int]:
    """The names that are `column` but for a region (en-US) or a parent (translation.en); or else, of its language."""
    pattern = re.compile(rf"(.*\.)?{re.escape(fold(column))}{REGION}")
    found = [index for index, name in enumerate(names) if pattern.fullmatch(fold(name))]
    if found or not (code := language_code(column)):
        return found
    return [index for index, own in enumerate(map(language_code, names)) if own and same_language(own, code)]


def _find(table: Table, column: str, option: str) -> int:
    return table.only(table.find(column) or columns_called(column, table.names or []), column, option)


def _complete(table: Table, source: int | None, target: int | None, leftmost: bool) -> tuple[int, int]:
    """Fill in the columns that were not chosen, provided that the table leaves no choice."""
    names = [fold(name) for name in table.names or [""] * table.width]
    texts = [i for i in range(table.width) if table.has_letters(i)]
    if len(texts) > 2:  # among only two, "id" is Indonesian
        texts = [index for index in texts if names[index] not in ("id", "key")]
    free = [index for index in texts if index not in (source, target)]
    needed = [source, target].count(None)
    if len(free) < needed:
        raise LoomletError(
            f"{table.path} does not have two columns of text (found: {table.describe()}). Give a table "
            "split by tabs, commas or semicolons, or two line-aligned files, source first."
        )
    free = free[:needed] if leftmost else free
    if len(free) > needed:
        raise LoomletError(
            f"{table.path} has more than two columns of text: {table.describe()}. Pick two with --source and --target."
        )
    if needed == 2 and (side_of(names[free[0]]) == "target" or side_of(names[free[1]]) == "source"):
        nested = "." in names[free[0]]  # translation.de and translation.en name no direction
        free = free if nested else free[::-1]
    return free[0] if source is None else source, free[-1] if target is None else target
