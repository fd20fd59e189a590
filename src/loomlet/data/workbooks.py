"""A workbook's sheet as plain rows."""

import zipfile
import zlib
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from loomlet.errors import LoomletError

from .limits import LARGEST_WHOLE, MOST_CELLS, SAFELY, too_large
from .table_formats import Row, cell_text, fold
from .text import open_file

ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# These are passed over where a file is only looked into, since the reader names any damage.
DAMAGE = OSError, zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, ValueError, AttributeError
Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first cell, and of its last
Extents = Iterator[tuple[int, int]]  # at each row that holds a value, the height and width of its sheet so far


def sheet_rows(path: Path, name: str | None) -> Iterator[Row]:
    try:
        with open_file(path) as stream:
            _check_size(path, path.stat().st_ctime_ns)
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
        rows = _filled_down(*_merged_sheet(book, found[0], path))
    except CalamineError as error:
        raise LoomletError(f"{path} is not a readable workbook ({error}). Save it again as xlsx.") from None
    for line, cells in enumerate(rows, 1):
        is_empty = cells.count("") == len(cells)  # as thousands are, above a stray cell
        values = [None] * len(cells) if is_empty else list(map(_value, cells))
        yield Row(line, [""] * len(cells) if is_empty else list(map(_text, values)), values)


def _merged_sheet(book: CalamineWorkbook, title: str, path: Path) -> tuple[list[list[Any]], list[Merge]]:
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merges = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        sheet, merges = book.get_sheet_by_name(title, load_merged_cells=False), list(_ods_merges(path, title))
    return sheet.to_python(skip_empty_area=False), merges


def _ods_merges(path: Path, title: str) -> Iterator[Merge]:
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive, archive.open("content.xml") as sheets:
        for name, top, _, cells in _ods_rows(sheets):
            for left, _, cell in cells if name == title else ():
                rows, columns = (int(cell.get(f"{ODS}number-{each}-spanned", 1)) for each in ("rows", "columns"))
                if rows * columns > 1:
                    yield (top, left), (top + rows - 1, left + columns - 1)


def _filled_down(rows: list[list[Any]], merges: list[Merge]) -> list[list[Any]]:
    """A cell that is merged over several rows is in each that holds anything else."""
    filled = [line for line, cells in enumerate(rows) if cells.count("") < len(cells)]
    grouping = {top for (top, left), (_, right) in merges if left < right}
    headings = {*filled[:1], *(line for line in grouping if line + 1 not in grouping)}
    for (top, left), (bottom, right) in merges:
        if left == right and not (top in headings and bottom == top + 1):  # or it is a header of two rows
            for line in filled[bisect(filled, top) : bisect(filled, bottom)]:
                rows[line][left : left + 1] = rows[top][left : left + 1]
    return rows


def _value(cell: object) -> object:
    """A workbook keeps every number as a float, of 15 digits."""
    if cell == "":
        return None
    return int(Decimal(_text(cell))) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e21 else cell


def _text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else cell_text(cell)


@lru_cache
def _check_size(path: Path, _changed: int) -> None:
    """The reader makes room for every cell up to the farthest, and ends the process if there is none."""
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > (most := 4 * LARGEST_WHOLE):
            raise too_large(path, most)
        for name in archive.namelist():
            if name == "content.xml" or "worksheets/" in name:
                with suppress(*DAMAGE), archive.open(name) as part:
                    _check_extents((_ods_extents if name == "content.xml" else _xlsx_extents)(part), path)


def _check_extents(extents: Extents, path: Path) -> None:
    for height, width in extents:
        if height * width > MOST_CELLS:
            raise LoomletError(
                f"{path} has a sheet that reaches to {xl_rowcol_to_cell(height - 1, width - 1)}, and the limit is "
                f"{MOST_CELLS:,} cells. Delete any stray cells far from the table, or save it as CSV."
            )


def _xlsx_extents(sheet: IO[bytes]) -> Extents:
    """Cells that have only a format do not count, though they are part of the size that a sheet declares."""
    height = width = 0
    for _, row in etree.iterparse(sheet, tag="{*}row", **SAFELY):
        height = int(row.get("r", height + 1))
        if (last := next((cell for cell in reversed(row) if len(cell)), None)) is not None:
            width = max(width, 1 + (xl_cell_to_rowcol(last.get("r"))[1] if last.get("r") else row.index(last)))
            yield height, width
        row.clear()


def _ods_extents(sheets: IO[bytes]) -> Extents:
    width = 0
    for _, top, end, cells in _ods_rows(sheets):
        width = max([width if top else 0, *(right for _, right, _ in cells)])
        if cells:
            yield end, width


def _ods_rows(sheets: IO[bytes]) -> Iterator[tuple[str, int, int, list[tuple[int, int, Any]]]]:
    """Each row's sheet, its span of lines, and its filled cells after their spans of columns. Both may be repeated."""
    name, end = "", 0
    for event, row in etree.iterparse(sheets, ("start", "end"), tag=[f"{ODS}table", f"{ODS}table-row"], **SAFELY):
        if row.tag == f"{ODS}table":
            name, end = row.get(f"{ODS}name"), 0
        elif event == "end":
            top, end = end, end + int(row.get(f"{ODS}number-rows-repeated", 1))
            spans = pairwise(accumulate((int(cell.get(f"{ODS}number-columns-repeated", 1)) for cell in row), initial=0))
            yield name, top, end, [(*span, cell) for span, cell in zip(spans, row, strict=True) if len(cell)]
            row.clear()
