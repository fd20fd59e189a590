"""Whatever is done to a file, each reader gives rows or one clear error; and past a limit, it stops."""

import gzip
import json
import random
import subprocess
import sys
import zipfile
from contextlib import suppress
from functools import partial

import pytest
import xlsxwriter

from loomlet import LoomletError
from loomlet.data import table_formats, text, workbooks
from loomlet.data.columns import Layout, Needs
from loomlet.data.conll import read_sentences
from loomlet.data.documents import read_documents
from loomlet.data.glossary import Glossary
from loomlet.data.labelled import read_examples
from loomlet.data.parallel import Columns, read_pairs
from loomlet.data.xliff import Xliff
from loomlet.store.vectors import read_vectors
from loomlet.training.presets import check_settings
from loomlet.training.settings import read_settings


def examples(path):
    return list(read_examples([path], Layout(), Needs(texts=(1, 2), labelled=True)))


def pairs(path):
    return list(read_pairs([path], Columns()))


def recipe(path):
    return check_settings(read_settings(path))


QUESTION = {"question": "Who?", "answers": [{"text": "Ana", "answer_start": 0}]}
UNIT = '<trans-unit id="1"><source>a <g id="1">b</g></source>{}</trans-unit>'
XLIFF = f'<xliff><file source-language="de">{UNIT.format("<target>c</target>")}{UNIT.format("")}</file></xliff>'
READERS = [
    ("a.csv", 'text,label\n"a, ""b""",x\nc é,y\n', examples),
    ("a.tsv", "de\ten\nEin Hund\tA dog\n", pairs),
    ("a.jsonl", '{"text": "a", "label": 1, "more": {"b": [1, 2]}}\n{"text": "b", "label": 0}\n', examples),
    ("a.json", json.dumps({"data": [{"paragraphs": [{"context": "Ana sang.", "qas": [QUESTION]}]}]}), examples),
    ("a.json", '[{"text": "a", "label": 1},\n{"text": "b", "label": 0}]', examples),
    ("a.conll", "-DOCSTART- O\n\nAna B-PER\nsang O\n\n# a\nHi O\n", lambda x: list(read_sentences([x], Layout()))),
    ("a.txt", "one\n\ntwo\nthree é\n", lambda path: list(read_documents([path], "paragraph"))),
    ("a.vec", "2 2\ndog 0.1 -2\ncat 1e-3 4\n", read_vectors),
    ("terms.csv", "source;target\nTür;door\n", lambda path: Glossary.read([path], ("de", "en"))),
    ("a.tmx", '<tmx><tu><tuv xml:lang="de"><seg>a</seg></tuv><tuv xml:lang="en"><seg>b</seg></tuv></tu></tmx>', pairs),
    ("a.xlf", XLIFF, pairs),
    ("a.xlf", XLIFF, lambda path: (xliff := Xliff(path)).filled(xliff.sources)),
    ("a.yaml", "task: translate\ndata: [a, b]\nmodel: {width: 64, heads: 2}\nbudget:\n  steps: 5\n", recipe),
    ("a.yaml", "from: a\ntasks:\n  b: {task: classify, data: [{path: c, text: d}]}\noptimizer.rate: 1e-9\n", recipe),
]
SCRAPS = [*(bytes([sign]) for sign in b"\"',;:\t\n\r{}[]<>&*-#0 \x00\xff"), b"null", b"[]", b"{}", b"9" * 5000]


@pytest.mark.parametrize(("name", "content", "read"), READERS)
def test_damage_is_never_a_crash(tmp_path, name, content, read):
    (path := tmp_path / name).write_text(content, "utf-8")
    assert read(path)
    rng = random.Random(0)
    for _ in range(120):
        data = bytearray(content.encode())
        for _ in range(rng.randint(1, 2)):
            start = rng.randrange(len(data) + 1)
            data[start : start + rng.choice([0, 1, 1, 4, 12])] = rng.choice([b"", rng.choice(SCRAPS)])
        path.write_bytes(data)
        with suppress(LoomletError):
            read(path)


@pytest.mark.parametrize("depth", [150, 100_000])
def test_deep_nesting(tmp_path, depth):
    nested = '{"a": ' * depth + "1" + "}" * depth
    for name, content, read in ("a.jsonl", nested, examples), ("a.yaml", nested[:2000], recipe):
        (path := tmp_path / name).write_text(content)
        with pytest.raises(LoomletError, match="100 levels"):
            read(path)


def test_aliases_that_multiply_or_loop(tmp_path):
    doubling = "".join(f"k{i + 1}: &k{i + 1} {{a: *k{i}, b: *k{i}}}\n" for i in range(40))
    for content, message in (f"k0: &k0 1\n{doubling}", "aliases"), ("model: &a {b: *a}", "levels"):
        (path := tmp_path / "a.yaml").write_text(content)
        with pytest.raises(LoomletError, match=message):
            recipe(path)


def test_what_unzips_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 1 << 21)
    monkeypatch.setattr(workbooks, "LARGEST_WHOLE", 1 << 20)
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"a\tb\n" + b"c" * (8 << 20)))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (8 << 20))
    for name, message in ("a.tsv.gz", "line 2 is too large"), ("a.xlsx", "is too large"):
        with pytest.raises(LoomletError, match=message):
            pairs(tmp_path / name)


def test_an_open_quote_holds_no_more_than_a_line_may(tmp_path, monkeypatch):
    monkeypatch.setattr(table_formats, "LONGEST_LINE", 1 << 21)
    (tmp_path / "a.csv").write_text('de,en\na,b\n"c' + ("d" * 1000 + "\n") * 3000 + '",e\n')
    with pytest.raises(LoomletError, match=r"line 3.*limit"):
        pairs(tmp_path / "a.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory must hold")
@pytest.mark.parametrize("strays", [["XFD1048576"], ["XFD1", "A1048576"]])
def test_a_far_cell_is_refused_before_room_is_made_for_it(tmp_path, strays):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for cell in "A1", "B1", *strays:
            sheet.write(cell, "text")
    code = """
import pathlib, resource
from loomlet.data.tables import open_table
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
open_table(pathlib.Path("a.xlsx"), header=False)"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "LoomletError: a.xlsx has a sheet that reaches to XFD1048576" in result.stderr


def pairs_in_ods(folder, *sheets, sheet="1"):
    tables = "".join(f'<table:table table:name="S{i}">{rows}</table:table>' for i, rows in enumerate(sheets))
    spaces = f'xmlns:table="{workbooks.ODS[1:-1]}" xmlns:office="o" xmlns:text="x"'
    with zipfile.ZipFile(path := folder / f"{len(sheets)}.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<doc {spaces}>{tables}</doc>")
    return list(read_pairs([path], Columns(sheet=sheet)))


def ods_cell(text, rows=1):
    spans = f'table:number-rows-spanned="{rows}"'
    return f'<table:table-cell office:value-type="string" {spans}><text:p>{text}</text:p></table:table-cell>'


def test_a_cell_merged_in_ods_is_in_each_row_of_its_own_sheet(tmp_path):
    def sheet(merged):
        rows = [ods_cell("source") + ods_cell("target"), ods_cell("both", merged) + ods_cell("one")]
        rows += ["<table:covered-table-cell/>" + ods_cell("two")]
        blank = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        return blank + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)

    assert pairs_in_ods(tmp_path, sheet(1), sheet(2), sheet="2") == [("both", "one"), ("both", "two")]
    assert pairs_in_ods(tmp_path, sheet(1), sheet(2)) == [("both", "one"), ("", "two")]


def test_a_far_cell_in_ods(tmp_path):
    cell, read = ods_cell("a"), partial(pairs_in_ods, tmp_path)
    rows = '<table:table-row table:number-rows-repeated="1048575"><table:table-cell/></table:table-row>'
    columns = '<table:table-cell table:number-columns-repeated="16383"/>'
    padded = f"<table:table-row>{cell}{cell}{columns}</table:table-row>{rows}"  # as LibreOffice pads a formatted sheet
    assert read(padded, f"<table:table-row>{columns}{cell}</table:table-row>") == [("a", "a")]
    with pytest.raises(LoomletError, match="reaches to XFD1048576"):
        read(f"{rows}<table:table-row>{columns}{cell}</table:table-row>")
