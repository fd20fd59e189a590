"""`translate` of tables and of documents with markup, and with glossaries."""

import json

import pytest
from lxml import etree

import loomlet

DOCUMENTS = {
    "a.html": '<!DOCTYPE html>\n<style>\np {{ top: 0; }}\nbody\n</style>\n<p><a class="x"\n  href="y">{0}</a></p>\n',
    "a.md": "---\ntitle: Hund\n---\n# {0}\n\n- [x] [{0}](bilder/hund.md)\n\n```sh\npip install it\n```\n**{0}**\n",
    "a.vtt": "WEBVTT\n\ncue one\n00:01.000 --> 00:02.000 align:start\n<v Anna>{0}\n",
    "a.xml": '<?xml version="1.0" encoding="UTF-8"?>\n<!-- ein\nHund -->\n<string name="a">{0}</string>\n',
}


@pytest.fixture(scope="module")
def pair(trained, pairs):
    return pairs[0][0], loomlet.load(trained).translate(pairs[0][0])


@pytest.mark.parametrize("name", DOCUMENTS)
def test_only_a_documents_words_change(command, trained, pair, tmp_path, name):
    (tmp_path / name).write_text(DOCUMENTS[name].format(pair[0]), encoding="utf-8")
    assert command("translate", trained, tmp_path / name)[0] == DOCUMENTS[name].format(pair[1])


def test_a_wrapped_subtitle_is_one_sentence(command, trained, pair, tmp_path):
    cue = "1\n00:00:01,000 --> 00:00:02,000\n"
    (tmp_path / "a.srt").write_text(cue + pair[0].replace(" ", "\n", 1) + "\n", encoding="utf-8")
    first, second = command("translate", trained, tmp_path / "a.srt")[0].removeprefix(cue).splitlines()
    assert f"{first} {second}" == pair[1]


def test_no_output_replaces_a_models_file(command, trained):
    before = (trained / "config.json").read_bytes()
    assert "part of a model" in command("translate", trained, "--out", trained / "config.json", status=2)[1]
    assert (trained / "config.json").read_bytes() == before


def test_a_table_gets_a_column(command, trained, pair, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"id;text;note\n007;{pair[0]};ein Hund\n", encoding="utf-8")
    expected = f"id;text;note;translation\n007;{pair[0]};ein Hund;{pair[1]}\n"
    assert command("translate", trained, path)[0] == expected


def test_a_tsv_file_is_a_table_if_the_output_is_one(command, trained, pair, tmp_path):
    (path := tmp_path / "a.tsv").write_text(f"id\ttext\n007\t{pair[0]}\n", encoding="utf-8")
    command("translate", trained, path, "--out", out := tmp_path / "b.tsv")
    assert out.read_text("utf-8-sig") == f"id\ttext\ttranslation\n007\t{pair[0]}\t{pair[1]}\n"


def test_the_source_column_comes_before_a_comment(command, trained, pair, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"Source;Target;Comment\n{pair[0]};;Keep it short\n", encoding="utf-8")
    assert command("translate", trained, path)[0].endswith(f"short;{pair[1]}\n")


def test_the_source_language_picks_the_column(command, trained, pair, tmp_path):
    (path := tmp_path / "a.csv").write_text(f'German,Comment\n"{pair[0]}",a long note\n', encoding="utf-8")
    command("translate", trained, path, "--out", out := tmp_path / "a.jsonl")
    assert json.loads(out.read_bytes()) == {"German": pair[0], "Comment": "a long note", "translation": pair[1]}


def test_a_column_of_codes_is_not_the_source_language(command, trained, pair, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"text;DE\n{pair[0]};yes\n", encoding="utf-8")
    assert command("translate", trained, path)[0].endswith(f";yes;{pair[1]}\n")


def test_a_declared_encoding_follows_the_outputs(command, trained, tmp_path):
    document = '<?xml version="1.0" encoding="{}"?>\n<a b="Männer über Größe"/>\n'
    (tmp_path / "a.xml").write_text(document.format("ISO-8859-1"), encoding="latin-1")
    assert command("translate", trained, tmp_path / "a.xml")[0] == document.format("utf-8")


def test_xliff_under_another_name_is_not_taken_for_text(command, trained):
    _, errors = command("translate", trained, stdin=b'<xliff version="1.2"><source>Hund</source></xliff>\n', status=2)
    assert "ends in .xlf" in errors


def test_every_glossary_counts_and_none_is_overwritten(command, trained, tmp_path):
    (first := tmp_path / "a.csv").write_text("Arzt,medic\n")
    (second := tmp_path / "b.csv").write_text("Bahnhof,depot\n")
    arguments = "translate", trained, "--glossary", first, "--glossary", second
    output, _ = command(*arguments, stdin=b"Der Arzt ist am Bahnhof.\n")
    assert "medic" in output and "depot" in output
    command(*arguments, "--out", second, status=2)
    assert second.read_text() == "Bahnhof,depot\n"


def test_xml_stays_well_formed_with_any_term(command, trained, tmp_path):
    (tmp_path / "a.xml").write_text("<a><!-- & --><b>Der Arzt ist am Bahnhof.</b></a>\n")
    (tmp_path / "a.csv").write_text("Arzt,R&D <5\n")
    output, _ = command("translate", trained, tmp_path / "a.xml", "--glossary", tmp_path / "a.csv")
    assert "R&D <5" in etree.fromstring(output).find("b").text and "<!-- & -->" in output


def test_a_file_of_keys_and_strings_is_refused(command, trained, tmp_path):
    (tmp_path / "a.po").write_text('msgid "Hund"\n')
    assert "XLIFF" in command("translate", trained, tmp_path / "a.po", status=2)[1]


def test_the_training_tables_source_column_is_remembered(command, pairs, tiny, tmp_path):
    rows = "".join(f"{source}\t{target}\n" for source, target in [("Original", "Text"), *pairs[:100]])
    (path := tmp_path / "a.tsv").write_text(rows, encoding="utf-8")
    loomlet.train("translate", path, source="Original", target="Text", out=tmp_path / "m", steps=1, settings=tiny)
    assert "column Original" in command("translate", tmp_path / "m", path, "--header", "--beam", 1)[1]
