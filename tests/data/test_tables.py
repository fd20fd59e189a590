"""Every format gives the same rows, and a broken row is an error at its line."""

import csv
import gzip
import json
import zipfile

import pyarrow.parquet
import pytest
import xlsxwriter

from loomlet.data.table_formats import SAMPLE
from loomlet.data.tables import open_table
from loomlet.errors import LoomletError

NAMES = ["text", "label"]
ROWS = [['He said "no", twice; really', "NA"], ["two\nlines", "007"], ["Grüße", "null"]]


def read(path, header=True, **options):
    table = open_table(path, header=header, **options)
    return table.names, list(table.rows)


def write_workbook(path, **sheets):
    def cell(value):
        text = f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return text if isinstance(value, str) else f"<c><v>{value}</v></c>"

    entries = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    links = "".join(f'<Relationship Id="{n}" Type="a/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets)
    root = '<Relationship Id="book" Type="a/relationships/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="r"><sheets>{entries}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")


@pytest.mark.parametrize(("name", "separator"), [("csv", ","), ("csv", ";"), ("tsv", "\t"), ("txt", "\t")])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_delimited_files_as_spreadsheets_save_them(tmp_path, name, separator, quoting):
    path = tmp_path / f"table.{name}.gz"
    with gzip.open(path, "wt", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([["Title"], [], NAMES, *ROWS, ["", ""]])
    assert read(path) == (NAMES, ROWS)


@pytest.mark.parametrize(("name", "separator"), [("t.tsv", ","), ("t.tsv", ";"), ("t.tsv", "|"), ("t.csv", "|")])
def test_an_unlikely_separator_must_split_every_row_alike(tmp_path, name, separator):
    with (path := tmp_path / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([NAMES, *ROWS])
    assert read(path) == (NAMES, ROWS)
    for prose in ["Hi, you", "Run, now"], ["1,000 cats", "2,000 dogs", "no birds"], ["1,000 cats"]:
        path.write_text("\n".join(lines := [line.replace(",", separator) for line in prose]))
        assert read(path, header=False) == (None, [[line] for line in lines])


def test_a_comma_in_a_number_does_not_split_a_tsv(tmp_path):
    (path := tmp_path / "t.tsv").write_text("1,000 cats sat down\nYes, they did so")
    assert read(path, header=False) == (None, [["1,000 cats sat down"], ["Yes, they did so"]])


@pytest.mark.parametrize("strays", [['"Hi', 'there"'], ['"Hi," he said'], ['"Hi"', 'a 5" nail']])
def test_stray_quotes_in_tsv_are_text_however_late(tmp_path, strays):
    rows = [["plain", "row"]] * SAMPLE + [[cell, "x"] for cell in strays]
    (tmp_path / "t.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
    assert read(tmp_path / "t.tsv", header=False) == (None, rows)


def test_nested_records_have_dotted_names(tmp_path):
    records = [{"a": {"text": text}, "label": label} for text, label in ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "t.parquet")
    for name in "t.jsonl", "unmarked":
        (tmp_path / name).write_text("\n\n".join(map(json.dumps, records)))
    for indent in None, 2:
        (tmp_path / f"array-{indent}.json").write_text(json.dumps(records, indent=indent))
    for path in tmp_path.iterdir():
        assert read(path) == (["a.text", "label"], ROWS)


def test_workbooks(tmp_path):
    path = tmp_path / "t.xlsx"
    write_workbook(path, Notes=[["Read me"]], Data=[["Title"], NAMES, *ROWS, [1984, 0.1]])
    assert read(path, sheet="data") == (NAMES, [*ROWS, ["1984", "0.1"]])
    with pytest.raises(LoomletError, match=r"several sheets.*--sheet"):
        read(path)


def test_a_cell_merged_over_rows_is_in_each(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, NAMES)
        sheet.merge_range("A2:A3", "both")
        sheet.write_column("B2", ["one", "two"])
        sheet.merge_range("A4:A5", "tall")
        sheet.merge_range("B4:B5", "row")
    assert read(tmp_path / "t.xlsx") == (NAMES, [["both", "one"], ["both", "two"], ["tall", "row"]])


def test_a_merged_name_is_not_repeated_as_data(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", NAMES[0])
        sheet.write_column("B1", [NAMES[1], "in words"])
    assert read(tmp_path / "t.xlsx") == (NAMES, [["", "in words"]])


def test_a_far_cell_with_only_a_format_is_no_part_of_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for line, cells in enumerate([NAMES, *ROWS]):
            sheet.write_row(line, 0, cells)
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read(tmp_path / "t.xlsx") == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "a,b\nx,y\nx,y,z\n", "line 3: 3 cells"),
        ("t.csv", 'a,b\nx,y\n"x,y\nx,y\n', "line 3: the row is not valid CSV"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "line 2"),
        ("t.json", '[{"a": 1},\n{"a": ]', "line 2 is not valid JSON"),
        ("t.json", '[{"a": 1}, "b"]', "item 2 of the list"),
        ("t.json", '[{"a": "\\ud83d"}]', "half of a character"),
        ("t.xlsx", "text", "not a readable workbook"),
        ("t.parquet", "text", "not a readable Parquet"),
        ("t.xml", '<?xml version="1.0"?>', "is XML"),
    ],
)
def test_broken_tables_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(LoomletError, match=message):
        read(tmp_path / name)
