"""Tables as rows of text: CSV, TSV, JSON Lines, Excel and Parquet behind one `Table`."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile, islice, tee
from pathlib import Path
from typing import Any

from loomlet.data.text import open_file, read_lines
from loomlet.errors import LoomletError

SAMPLE = 1000  # rows that settle a table's layout
TITLE_ROWS = 20  # how far down a header may be

Row = tuple[int, list[str]]  # the line on which a row starts, and its cells
HeaderTest = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    """An open table. Columns keep their place in the file, and each row has a cell for every one."""

    path: Path
    names: list[str] | None  # None without a header
    sample: list[list[str]]  # the first rows
    rows: Iterator[list[str]]  # every row that is not empty, the sample included; can be read once

    @property
    def width(self) -> int:
        return len(self.sample[0])

    def find(self, column: str) -> list[int]:
        """The indices that a name, or else a number from 1, may mean."""
        named = [index for index, name in enumerate(self.names or []) if fold(name) == fold(column)]
        if not named and column.isdecimal() and 1 <= int(column) <= self.width:
            return [int(column) - 1]
        return named

    def label(self, index: int) -> str:
        """What to call a column: its name if that is enough to find it, or else its number."""
        name = self.names[index] if self.names else ""
        return name if name and self.find(name) == [index] else str(index + 1)

    def describe(self) -> str:
        """The columns for an error message, by name or by their first cells."""
        cells = self.names or self.sample[0]
        return ", ".join(f"{number} {cell[:30]!r}" for number, cell in enumerate(cells, 1))


def fold(name: str) -> str:
    """A column's name without its case, and with one spelling of spaces, hyphens and underscores."""
    return "-".join(name.casefold().replace("_", " ").replace("-", " ").split())


def open_table(path: Path, *, header: bool | HeaderTest, sheet: str | None = None) -> Table:
    """Open a table of any format. `header` says whether it has one, or recognises a row as one."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _settle(path, _sheet_rows(path, sheet), header)
    if suffix == ".parquet":
        return _settle(path, _record_rows(_parquet_records(path)), header=True)
    kept = None if path.is_file() else list(read_lines(path))  # a pipe cannot be read twice

    def lines() -> Iterable[str]:
        return read_lines(path) if kept is None else kept

    opening = next(filter(None, map(str.strip, lines())), "")
    if suffix in (".jsonl", ".ndjson", ".json") or opening.startswith('{"'):
        return _settle(path, _record_rows(_json_records(path, lines())), header=True)
    if opening.startswith("<?xml"):
        raise LoomletError(f"{path} is XML, not a table. Export it as CSV, TSV or xlsx.")
    return _settle(path, _delimited_rows(path, suffix, lines), header)


def _settle(path: Path, raw: Iterator[Row], header: bool | HeaderTest) -> Table:
    rows = ((line, [cell.strip() for cell in cells]) for line, cells in raw)
    head = list(islice(rows, SAMPLE))
    at = _header_index([cells for _, cells in head], header)
    names, head = (None, head) if at is None else (head[at][1], head[at + 1 :])
    width = len(names) if names else _usual_width(cells for _, cells in head)[0]

    def fit(rows: Iterable[Row]) -> Iterator[list[str]]:
        for line, cells in rows:
            if any(cells[width:]):
                raise LoomletError(
                    f"{path}, line {line}: {len(cells)} cells in a table of {width} columns. "
                    "Put quotes around text that holds the separator, or remove the extra cells."
                )
            if any(cells) and cells != names:  # joined files repeat their header
                yield cells[:width] + [""] * (width - len(cells))

    if not (sample := list(fit(head))):
        raise LoomletError(f"{path} holds no rows of data. Check that it is the right file.")
    return Table(path, names, sample, chain(sample, fit(rows)))


def _header_index(rows: list[list[str]], header: bool | HeaderTest) -> int | None:
    """Find the header. Rows above it are titles only if they are narrower, or set off by an empty row."""
    filled = [sum(map(bool, cells)) for cells in rows]
    if header is False or not any(filled):
        return None
    if header is True:
        return next(index for index, count in enumerate(filled) if count >= min(2, max(filled)))
    for index, count in enumerate(filled[:TITLE_ROWS]):
        if count and (count > max(filled[:index], default=0) or not filled[index - 1]) and header(rows[index]):
            return index
    return None


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _delimited_rows(path: Path, suffix: str, lines: Callable[[], Iterable[str]]) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    head = [line.replace("\r", " ") for line in islice(lines(), SAMPLE)]
    usual = "," if suffix == ".csv" else "\t"

    def regularity(separator: str) -> tuple[int, bool]:
        width, count = _usual_width(_parse(head, separator))
        return (count, True) if width > 1 else (0, separator == usual)

    # A tie goes to the first, which is the least likely to be part of the text.
    separator = max("\t" if suffix == ".tsv" else "\t;,", key=regularity)
    if separator == "\t" and not _is_quoted(lines()):
        yield from enumerate((line.split("\t") for line in lines()), 1)
        return
    reader, line = _parse((line.replace("\r", " ") for line in lines()), separator, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LoomletError(
            f"{path}, line {line}: the row is not valid CSV ({error}). "
            'Put quotes around the whole cell, and write each " inside it as "".'
        ) from None


def _parse(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    ended = (f"{line}\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_quoted(lines: Iterable[str]) -> bool:
    """Whether every quote in a TSV file is where a spreadsheet would put it. If not, all are text."""
    lines, originals = tee(dropwhile(lambda line: '"' not in line, lines))
    reader, done = _parse(lines, "\t", strict=True), 0
    try:
        for cells in reader:
            written, done = "\n".join(islice(originals, reader.line_num - done)), reader.line_num
            for cell in cells:
                if '"' in cell and '"{}"'.format(cell.replace('"', '""')) not in written:
                    return False
                if "\t" in cell and "\n" in cell:  # two stray quotes have swallowed the rows between them
                    return False
    except csv.Error:
        return False
    return True


def _sheet_rows(path: Path, name: str | None) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with open_file(path) as stream:
            book = CalamineWorkbook.from_filelike(stream)
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        if name is None:
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            found = [title for title in shown if load(title).height] or shown[:1]
        else:
            found = [title for title in book.sheet_names if fold(title) == fold(name)]
            found = found or [title for n, title in enumerate(book.sheet_names, 1) if str(n) == name]
        if len(found) != 1:
            cause = "several sheets" if found else f"no sheet {name!r}"
            raise LoomletError(f"{path} has {cause}. Pick one of {book.sheet_names} with --sheet.")
        rows = load(found[0]).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise LoomletError(f"{path} is not a readable workbook ({error}). Save it again as xlsx.") from None
    for line, cells in enumerate(rows, 1):  # a workbook keeps every number as a float
        yield line, [f"{cell:.15g}" if isinstance(cell, float) else _text(cell) for cell in cells]


def _json_records(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
            if "\\ud" in line.lower():
                json.dumps(record, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise LoomletError(
                f"{path}, line {number} holds half of a character, such as a cut emoji. Remove it."
            ) from None
        except json.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            raise LoomletError(
                f"{path}, line {number}: {line[:40]!r} is not a JSON object. "
                'Write one whole object on each line, such as {"en": "Hello", "de": "Hallo"}.'
            )
        yield number, record


def _parquet_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    with open_file(path) as stream:
        try:
            batches = ParquetFile(stream).iter_batches(SAMPLE)
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
        except (pyarrow.ArrowException, OSError) as error:
            raise LoomletError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None


def _record_rows(records: Iterator[tuple[int, dict[str, Any]]]) -> Iterator[Row]:
    """Lay records out under a header made of the sample's keys."""
    flat = ((line, dict(_leaves(record))) for line, record in records)
    head = list(islice(flat, SAMPLE))
    names = list(dict.fromkeys(name for _, record in head for name in record))
    yield 0, names
    for line, record in chain(head, flat):
        yield line, [_text(record.get(name)) for name in names]


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):  # some Parquet writers store text unmarked
        return value.decode(errors="backslashreplace")
    return "" if value is None or value != value else str(value)  # NaN is how pandas writes a gap
