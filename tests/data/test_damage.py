"""Whatever is done to a file, each reader gives rows or one clear error; and past a limit, it stops."""

import gzip
import json
import random
import zipfile
from contextlib import suppress

import pytest

from loomlet import LoomletError
from loomlet.data import limits, text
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
    ("a.conll", "-DOCSTART- O\n\nAna B-PER\nsang O\n\n# a\nHi O\n", lambda x: list(read_sentences([x], Layout()))),
    ("a.txt", "one\n\ntwo\nthree é\n", lambda path: list(read_documents([path], "paragraph"))),
    ("a.vec", "2 2\ndog 0.1 -2\ncat 1e-3 4\n", read_vectors),
    ("terms.csv", "source;target\nTür;door\n", lambda path: Glossary.read(path, ("de", "en"))),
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
    monkeypatch.setattr(limits, "LARGEST_WHOLE", 1 << 20)
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"a\tb\n" + b"c" * (8 << 20)))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (8 << 20))
    for name, message in ("a.tsv.gz", "line 2 is too large"), ("a.xlsx", "is too large"):
        with pytest.raises(LoomletError, match=message):
            pairs(tmp_path / name)
