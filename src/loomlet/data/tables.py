"""Tables as rows of text: CSV, TSV, JSON Lines, Excel, Parquet and translation memories behind one `Table`."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

from msgspec import Struct

from loomlet.data import table_formats as formats
from loomlet.data.table_formats import SAMPLE, Records, Row, fold
from loomlet.data.text import read_lines, suffix_of
from loomlet.errors import LoomletError

TITLE_ROWS = 20  # how far down a header may be
WORKBOOKS, JSON_LINES = (".xlsx", ".xlsm", ".xls", ".ods"), (".jsonl", ".ndjson", ".json")
XLIFF = ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"
MEMORIES = ".tmx", *XLIFF
TABLES = ".csv", ".tsv", ".parquet", *WORKBOOKS, *JSON_LINES

HeaderTest = Callable[[list[list[str]], int], bool]  # whether, of the first rows, the one at this index is a header


class Table(Struct, frozen=True):
    """An open table. Columns keep their place in the file, and each row has a cell for every one."""

    path: Path
    names: list[str] | None  # None without a header
    sample: list[list[str]]  # the first rows
    written: Iterator[Row]  # every row below the header as the file has it, the sample included; can be read once
    separator: str | None = None  # of delimited text
    first_line: int = 0  # any rows before it are the rest of a header

    @property
    def below_header(self) -> Iterator[Row]:
        return dropwhile(lambda row: row.line < self.first_line, self.written)

    @property
    def filled(self) -> Iterator[Row]:
        """The rows that hold data, without the spaces around their cells."""
        for row in self.below_header:
            if any(row.cells) and any(cells := _stripped(row)) and cells != self.names:  # joined files repeat a header
                yield Row(row.line, cells)

    @property
    def rows(self) -> Iterator[list[str]]:
        return (row.cells for row in self.filled)

    @property
    def width(self) -> int:
        return len(self.sample[0])

    def find(self, column: str) -> list[int]:
        """The indices that a name, or else a number from 1, may mean."""
        named = [index for index, name in enumerate(self.names or []) if fold(name) == fold(column)]
        if not named and column.isdecimal() and 1 <= int(column) <= self.width:
            return [int(column) - 1]
        return named

    def only(self, found: list[int], column: str, option: str) -> int:
        """The one column that was found for an option."""
        if len(found) != 1:
            raise LoomletError(
                f"{self.path} has {'several columns' if found else 'no column'} called {column!r}. "
                f"Give {option} the name or number of one of: {self.describe()}."
            )
        return found[0]

    def has_letters(self, index: int) -> bool:
        return any(re.search(r"[^\W\d_]", row[index]) for row in self.sample)

    def label(self, index: int) -> str:
        """What to call a column: its name if that is enough to find it, or else its number."""
        name = self.names[index] if self.names else ""
        return name if name and self.find(name) == [index] else str(index + 1)

    def describe(self) -> str:
        """The columns for an error message, by name or by their first cells. Empty ones are left out."""
        cells = enumerate(self.names or self.sample[0])
        filled = ((index, cell) for index, cell in cells if cell or any(row[index] for row in self.sample))
        return ", ".join(f"{index + 1} {cell[:30]!r}" for index, cell in filled)


def place(path: Path, line: int) -> str:
    """Where a row is, for a message. Some formats have no lines to speak of, and number their rows."""
    return f"{path}, {'row' if suffix_of(path) in ('.json', '.parquet', *WORKBOOKS) else 'line'} {line}"


def open_table(path: Path, *, header: bool | HeaderTest, sheet: str | None = None, all_keys: bool = False) -> Table:
    """Open a table of any format. `header` says whether it has one, or recognises a row as one.

    With `all_keys`, JSON Lines are read to their end for the columns, and not only as far as the sample.
    """
    if suffix_of(path) in WORKBOOKS:
        from loomlet.data.workbooks import sheet_rows

        return _settle(path, sheet_rows(path, sheet), header)
    if suffix_of(path) == ".parquet":
        return record_table(path, formats.parquet_records(path), islice(formats.parquet_records(path), SAMPLE))
    if suffix_of(path) in MEMORIES:
        from loomlet.data.memories import memory_languages, memory_records

        return record_table(path, memory_records(path), iter([(0, memory_languages(path))]))
    kept = None if path.is_file() else list(read_lines(path))  # a pipe cannot be read twice

    def lines() -> Iterable[str]:
        return read_lines(path) if kept is None else kept

    return _text_table(path, lines(), lines, header, SAMPLE, None if all_keys else SAMPLE)


def arriving_table(path: Path, lines: Iterator[str], header: bool | HeaderTest) -> Table:
    """A table whose first row settles its layout, so that no row waits for a later one."""
    first = list(islice(filter(str.strip, lines), 1))
    return _text_table(path, chain(first, lines), lambda: first, header, 1, 1)


def line_table(path: Path, lines: Iterable[str], name: str) -> Table:
    """Plain lines as a table of one column."""
    return Table(path, [name], [[""]], (Row(number, [line]) for number, line in enumerate(lines, 1)))


def record_table(path: Path, records: Records, preview: Records, sample: int = SAMPLE) -> Table:
    return _settle(path, formats.record_rows(records, preview), lambda _, index: index == 0, sample)


def _text_table(path: Path, lines: Iterable[str], preview: Callable[[], Iterable[str]], header: bool | HeaderTest,
                sample: int, keyed: int | None) -> Table:  # fmt: skip
    opening = next(filter(None, map(str.strip, preview())), "")
    if suffix_of(path) == ".json" and _is_one_document(preview()):
        records = formats.array_records(path, lines)
        return record_table(path, iter(records), iter(records))
    if suffix_of(path) in JSON_LINES or opening.startswith('{"'):
        keys = islice(formats.json_records(path, preview()), keyed)
        return record_table(path, formats.json_records(path, lines), keys, sample)
    if opening.startswith("<?xml"):
        raise LoomletError(f"{path} is XML, not a table. Export it as CSV, or name a memory .tmx or .xlf.")
    return _settle(path, formats.delimited_rows(path, lines, preview), header, sample)


def _is_one_document(lines: Iterable[str]) -> bool:
    """And not JSON Lines."""
    first, second, *_ = *islice(filter(None, map(str.strip, lines)), 2), "", ""
    return first.startswith("[") or (first.startswith("{") and not (first.endswith("}") and second))


def _stripped(row: Row) -> list[str]:
    return [cell.strip() for cell in row.cells]


def _settle(path: Path, rows: Iterator[Row], header: bool | HeaderTest, size: int = SAMPLE) -> Table:
    head = list(islice(rows, size))
    at = _header_index(list(map(_stripped, head)), header)
    names, head = (None, head) if at is None else (_stripped(head[at]), head[at + 1 :] or list(islice(rows, 1)))
    is_qualtrics = names and head[2:] and "".join(head[1].cells).startswith('{"ImportId":')
    first_line = head[2].line if is_qualtrics else 0
    if is_qualtrics and head[0].record is None:  # a DataFrame must get a result for each of its rows
        del head[:2]
    width = len(names) if names else formats.usual_width(map(_stripped, head))[0]

    def fit(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if len(row.cells) == width:
                yield row
            elif any(_stripped(row)[width:]):
                raise LoomletError(
                    f"{place(path, row.line)}: {len(row.cells)} cells in a table of {width} columns. "
                    "Put quotes around text that holds the separator, or remove the extra cells."
                )
            elif width == 1 or len(row.cells) > 1 or any(_stripped(row)):  # a blank line is no row of a wider table
                yield row._replace(cells=(row.cells + [""] * width)[:width])

    head = list(fit(head))
    if not head or not width:
        raise LoomletError(f"{path} holds no rows of data. Check that it is the right file.")
    sample = list(Table(path, names, [], iter(head), None, first_line).rows) or [[""] * width]
    return Table(path, names, sample, chain(head, fit(rows)), head[0].separator, first_line)


def _header_index(rows: list[list[str]], header: bool | HeaderTest) -> int | None:
    """Find the header. Above it may be a row of group names, and titles: narrower, or set off by an empty row."""
    filled = [sum(map(bool, cells)) for cells in rows]
    if header is False or not any(filled):
        return None
    if header is True:
        return next(index for index, count in enumerate(filled) if count >= min(2, max(filled)))
    for index, count in enumerate(filled[:TITLE_ROWS]):
        above = filled[: max(0, index - (count > 1))]
        if count and (count > max(above, default=0) or not filled[index - 1]) and header(rows, index):
            return index
    return None
