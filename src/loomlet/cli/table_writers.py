"""The user's table written back with columns added, in any format, a window at a time."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from loomlet.data.columns import as_number
from loomlet.data.table_formats import Row, cell_text, fold
from loomlet.data.tables import JSON_LINES, WORKBOOKS, Table
from loomlet.data.text import suffix_of
from loomlet.errors import LoomletError
from loomlet.files import draft_of

from .outputs import BINARY, json_lines, text_writer

FORMATS = ".csv", ".tsv", *JSON_LINES, *BINARY

Added = dict[str, type]  # the new columns: float for numbers, and str for anything else
Write = Callable[[Sequence[Row], Sequence[Sequence[Any]]], None]  # rows, and the added values of each


def table_writer(out: Path | None, table: Table, added: Added) -> AbstractContextManager[Write]:
    """In the format of `out`'s suffix. If that names none, in the text format nearest to the table's own."""
    names = _unique(table.names or [""] * table.width, [])
    added = dict(zip(_unique(list(added), [name.partition(".")[0] for name in names]), added.values(), strict=True))
    header = table.names and [*table.names, *added]
    suffix = suffix_of(out) if out and suffix_of(out) in FORMATS else None
    if out and suffix == ".xlsx":
        return _workbook(out, header)
    if out and suffix == ".parquet":
        return _parquet(out, table.path, names, added)
    if (suffix in JSON_LINES) if suffix else table.separator is None and suffix_of(table.path) not in WORKBOOKS:
        return _json_lines(out, names, list(added))
    return _delimited(out, {".csv": ",", ".tsv": "\t"}.get(suffix or "", table.separator or ","), header)


def _unique(names: list[str], taken: list[str]) -> list[str]:
    """`prediction` becomes `prediction_2` where the name is in use, and a column with none `column_3`."""
    used, result = set(map(fold, taken)), []
    for number, name in enumerate(names, 1):
        name = name or f"column_{number}"
        choices = (f"{name}_{n}" if n > 1 else name for n in count(1))
        result.append(next(choice for choice in choices if fold(choice) not in used))
        used.add(fold(result[-1]))
    return result


@contextmanager
def _delimited(out: Path | None, separator: str, header: list[str] | None) -> Iterator[Write]:
    for_excel = out is not None and suffix_of(out) == ".csv"  # which needs the byte-order mark
    with text_writer(out, "utf-8-sig" if for_excel else "utf-8") as write:

        def write_rows(rows: list[list[str]]) -> None:
            lines: list[str] = []  # ended by CRLF, since only then is a cell with a lone CR put in quotes
            writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
            writer.writerows([list(map(_no_formula, row)) for row in rows] if out else rows)
            write("".join(lines if for_excel else (f"{line[:-2]}\n" for line in lines)))

        write_rows([header] if header else [])
        yield lambda rows, values: write_rows(
            [[*row.cells, *map(cell_text, new)] for row, new in zip(rows, values, strict=True)]
        )


def _no_formula(cell: str) -> str:
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and as_number(cell.strip()) is None
    return f"'{cell}" if is_formula else cell


@contextmanager
def _json_lines(out: Path | None, names: list[str], added: list[str]) -> Iterator[Write]:
    def record(row: Row, new: Sequence[Any]) -> dict[str, Any]:
        own = dict(zip(names, row.values or row.cells, strict=False)) if row.record is None else row.record
        keys = added if own.keys().isdisjoint(added) else _unique(added, list(own))  # a pipe may bring new keys
        return own | dict(zip(keys, new, strict=True))

    with text_writer(out) as write:
        yield lambda rows, values: write(json_lines(map(record, rows, values, strict=True)))


@contextmanager
def _parquet(out: Path, source: Path, names: list[str], added: Added) -> Iterator[Write]:
    """A Parquet table keeps its types. Any other's columns become text, since no later row can then misfit."""
    import pyarrow
    from pyarrow.parquet import ParquetWriter, read_schema

    typed = source.suffix.lower() == ".parquet"
    own = read_schema(source) if typed else pyarrow.schema(dict.fromkeys(names, pyarrow.string()))
    new = [
        pyarrow.field(name, pyarrow.float64() if kind is float else pyarrow.string()) for name, kind in added.items()
    ]
    schema = pyarrow.schema([*own, *new], own.metadata)

    def record(row: Row, values: Sequence[Any]) -> dict[str, Any]:
        cells = [value if value is None or isinstance(value, float) else cell_text(value) for value in values]
        kept = row.record if typed and row.record else dict(zip(names, row.cells, strict=True))
        return kept | dict(zip(added, cells, strict=True))

    with draft_of(out) as draft, ParquetWriter(draft, schema) as writer:
        yield lambda rows, values: writer.write_table(
            pyarrow.Table.from_pylist(list(map(record, rows, values, strict=True)), schema)
        )


def _fits_a_sheet(number: float) -> bool:
    """It keeps 15 digits."""
    return abs(number) < 1e15 or (abs(number) < 1e300 and float(f"{number:.15g}") == number)


@contextmanager
def _new_book(out: Path) -> Iterator[Any]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with draft_of(out) as draft:
        try:
            with Workbook(draft, options) as book:
                yield book
        except FileCreateError as error:
            raise error.args[0] from None  # the system's own, such as a full disk


@contextmanager
def _workbook(out: Path, header: list[str] | None) -> Iterator[Write]:
    with _new_book(out) as book:
        sheet, lines = book.add_worksheet(), count()
        patterns = {"date": "yyyy-mm-dd", "time": "hh:mm:ss", "timedelta": "[h]:mm:ss", "": "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": pattern}) for kind, pattern in patterns.items()}

        def write_cell(line: int, column: int, value: Any) -> int:
            if isinstance(value, time | timedelta) or (isinstance(value, date) and value.year >= 1900):
                return sheet.write_datetime(line, column, value, styles.get(type(value).__name__, styles[""]))
            if isinstance(value, Decimal) and Decimal(f"{value:.15g}") == value:
                value = float(value)
            if isinstance(value, int | float) and _fits_a_sheet(value):
                return sheet.write(line, column, value)
            if (text := cell_text(value)).startswith("<r>"):  # XlsxWriter would take it for its own markup
                return sheet.write_rich_string(line, column, text[0], text[1], text[2:])
            return sheet.write_string(line, column, text) if text else 0

        def write_row(values: Sequence[Any]) -> None:
            line = next(lines)
            if any(write_cell(line, column, value) for column, value in enumerate(values)):
                raise LoomletError(
                    f"Row {line + 1:,} does not fit {out.name}: a sheet holds 1,048,576 rows, and a cell "
                    "32,767 characters. Use .csv, .jsonl or .parquet."
                )

        def write(rows: Sequence[Row], values: Sequence[Sequence[Any]]) -> None:
            for row, new in zip(rows, values, strict=True):
                write_row([*(row.values or row.cells), *new])

        if header:
            write_row(header)
        yield write
