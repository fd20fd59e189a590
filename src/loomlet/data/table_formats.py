"""Delimited text, JSON and Parquet as plain rows, before a header or a width is settled."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, dropwhile, islice, tee
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from loomlet.data.limits import LONGEST_LINE, parse_json
from loomlet.data.patterns import Pattern
from loomlet.data.text import joined, open_file, suffix_of
from loomlet.errors import LoomletError

SAMPLE = 1000  # rows that settle a table's layout
PYTHON_TEXT = Pattern(r"""'(?:[^'\\]|\\['\\nrtxuU])*+'|"(?:[^"\\]|\\[\\nrtxU])*+\"""")
PYTHON_LIST = Pattern(rf"\[(?:(?:{PYTHON_TEXT.pattern}),?\s*+)++\]")  # NumPy puts no commas

Records = Iterator[tuple[int, dict[str, Any]]]  # each with its line


class Row(NamedTuple):
    line: int  # on which it starts
    cells: list[str]
    values: list[Any] | None = None  # the cells with their types, where the format has any
    record: dict[str, Any] | None = None  # the object that was flattened into the cells
    separator: str | None = None  # of delimited text


def fold(name: str) -> str:
    """A column's name without its case, and with one spelling of spaces, hyphens and underscores."""
    return "-".join(normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ").split())


def usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def delimited_rows(path: Path, lines: Iterable[str], preview: Callable[[], Iterable[str]]) -> Iterator[Row]:
    """`preview` gives as much of the text as may be read ahead, to settle its separator and quotes."""
    csv.field_size_limit(LONGEST_LINE)
    head, suffix = [line.replace("\r", " ") for line in islice(preview(), SAMPLE)], suffix_of(path)
    usual = "," if suffix == ".csv" else "\t"

    def regularity(separator: str, quote: str = '"') -> tuple[int, bool]:
        width, count = usual_width(_parse(head, separator, quote))
        return (count, True) if width > 1 else (0, separator == usual)

    # A tie goes to the first, which is the least likely to be part of the text.
    likely = "\t" if suffix == ".tsv" else "\t;,"
    separator = max((each for each in "\t;,|" if each in likely or _splits_evenly(head, each)), key=regularity)
    if separator == "\t" and not _is_quoted(preview()):
        yield from (Row(number, line.split("\t"), None, None, "\t") for number, line in enumerate(lines, 1))
        return
    enclosed = any(re.search(f"(^|[{separator}])'.*'($|[{separator}])", line) for line in head)
    quote = max("\"'", key=partial(regularity, separator)) if enclosed and separator != "\t" else '"'
    reader, line = _parse((line.replace("\r", " ") for line in lines), separator, quote, strict=True), 1
    try:
        for cells in reader:
            yield Row(line, cells, None, None, separator)
            line = reader.line_num + 1
    except csv.Error as error:
        raise LoomletError(
            f"{path}, line {line}: the row is not valid CSV ({error}). "
            'Put quotes around the whole cell, and write each " inside it as "".'
        ) from None


def _parse(lines: Iterable[str], separator: str, quote: str = '"', strict: bool = False) -> Any:
    ended = (f"{line}\n" for line in lines)
    return csv.reader(ended, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)


def _splits_evenly(lines: list[str], separator: str) -> bool:
    """Whether an unlikely separator is plainly the one. Prose has a space after a comma, and not one in each line."""
    first = next(filter(str.strip, lines), "")
    if any("\t" in line for line in lines) or not re.search(rf"(?!(?<=\d),\d)[{separator}]\S", first):
        return False
    widths = [len(cells) for cells in _parse(lines, separator) if any(cells)]
    return len(widths) > 1 and len(set(widths)) == 1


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


def json_records(path: Path, lines: Iterable[str]) -> Records:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = parse_json(line, f"{path}, line {number}")
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise LoomletError(
                f"{path}, line {number}: {line[:40]!r} is not a JSON object. "
                'Write one whole object on each line, such as {"id": 1, "text": "Hello"}.'
            )
        yield number, record


def json_document(path: Path, lines: Iterable[str]) -> Any:
    try:
        return parse_json(joined(lines, path), path)
    except json.JSONDecodeError as error:
        raise LoomletError(f"{path}, line {error.lineno} is not valid JSON ({error.msg}). Export it again.") from None
    except ValueError:
        raise LoomletError(f"{path} holds a number that is too long. Put it in quotes.") from None


def array_records(path: Path, lines: Iterable[str]) -> list[tuple[int, dict[str, Any]]]:
    """The objects of a JSON array, which an export may have wrapped in an object. Each one's number is its line."""
    if isinstance(document := json_document(path, lines), dict):
        arrays = [x for x in document.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
        is_wrapper = len(arrays) == 1 and _text_size(arrays[0]) > 10 * _text_size([document])
        document = arrays[0] if is_wrapper else [document]
    records = list(enumerate(document, 1))
    for number, record in records:
        if not isinstance(record, dict):
            raise LoomletError(
                f"{path}: item {number} of the list is not a JSON object. "
                'Write each row as one, such as {"id": 1, "text": "Hello"}.'
            )
    return records


def _text_size(records: list[Any]) -> int:
    return sum(len(x) for each in records if isinstance(each, dict) for _, x in _leaves(each) if isinstance(x, str))


def parquet_records(path: Path) -> Records:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    with open_file(path) as stream:
        try:
            batches = ParquetFile(stream).iter_batches(SAMPLE)
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
        except (pyarrow.ArrowException, OSError) as error:
            raise LoomletError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None


def record_rows(records: Records, preview: Records) -> Iterator[Row]:
    """Lay records out under a header made of the keys in `preview`."""
    names = list(dict.fromkeys(name for _, record in preview for name, _ in _leaves(record)))
    yield Row(0, names)
    for line, record in records:
        values = list(map(dict(_leaves(record)).get, names))
        yield Row(line, list(map(cell_text, values)), values, record)


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def cell_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):  # some Parquet writers store text unmarked
        return value.decode(errors="backslashreplace")
    return "" if value is None or value != value else str(value)  # NaN is how pandas writes a gap


def is_sheet_error(cell: str) -> bool:
    """Such as #N/A, in any language. A workbook's own are read as empty."""
    return cell[:1] == "#" and cell.isupper() and bool(re.fullmatch(r"#(\w/\w|NV|[¡¿]?[\w/]{3,}[!?])", cell))


def listed(cell: str) -> list[str] | None:
    """The items of a cell that holds a list, in JSON or as pandas saves one. An object stands for its `text`."""
    try:
        if cell.startswith("[") and "'" in cell and PYTHON_LIST.fullmatch(cell):
            return list(map(ast.literal_eval, PYTHON_TEXT.findall(cell)))
        items = parse_json(cell, "A cell") if cell.startswith("[") else None
    except ValueError, SyntaxError, LoomletError:
        return None
    return items and [cell_text(item.get("text") if isinstance(item, dict) else item) for item in items]
