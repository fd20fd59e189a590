"""However a text is saved, it gives the same lines or an error that names the cause."""

import gzip
import io
import os
import random
from pathlib import Path

import pytest

from loomlet.data import text
from loomlet.data.text import read_lines, read_text, stream_lines
from loomlet.errors import LoomletError

LINES = ["Hello", "", "Der Hund läuft über die Straße.", "It’s 5 € – “cheap”"]


def lines_of(data):
    return list(stream_lines(io.BytesIO(data), "input"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_way_of_saving_gives_the_same_lines(encoding, end, pack):
    assert lines_of(pack(end.join(LINES).encode(encoding))) == LINES
    assert lines_of(pack((end.join(LINES) + end).encode(encoding))) == LINES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_leave_no_seams(monkeypatch, encoding, end):
    monkeypatch.setattr(text, "BLOCK", 101)
    lines = ["plain words"] * 100 + LINES * 100
    assert lines_of(end.join(lines).encode(encoding)) == lines


@pytest.mark.parametrize(
    "line",
    ["a\rb", "a\u2028b\x85c\x0cd", "Ã©", "犬", "GIF89a é", '<meta charset="windows-1252"> é', "a\0b é"],
)
def test_valid_utf8_is_read_as_it_is(line):
    assert lines_of(f"{line}\nnext\n".encode()) == [line, "next"]


@pytest.mark.parametrize("first", ["è", "après-midi", "£", "Bohème.", "é"])
def test_a_short_first_line_does_not_decide_the_code_page(first):
    lines = [first, "Le système a été vérifié à deux reprises.", "Où est la fenêtre de la bibliothèque ?"]
    assert lines_of("\n".join(lines).encode("cp1252")) == lines


@pytest.mark.parametrize(
    ("encoding", "lines"),
    [
        ("cp1250", "Województwo\nPaczka dotarła za późno.\nDziękuję, wszystko działa świetnie."),
        ("cp1250", "název\nZboží přišlo včas.\nDěkuji, všechno je v pořádku."),
        ("cp1254", "Ürün\nSiparişim çok geç ulaştı.\nDeğişim için teşekkür ederim, hızlıydı."),
        ("cp1257", "Prekė\nAčiū, siuntą gavau laiku.\nPakuotė buvo pažeista, bet viskas veikia."),
    ],
)
def test_other_latin_code_pages_are_not_given_wrong_accents(encoding, lines):
    with pytest.raises(LoomletError, match="regional encoding"):
        lines_of(lines.encode(encoding))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("läuft\nschön\n".encode() + b"caf\xe9\n", "input, line 3: the byte 0xE9"),
        ("Привет, как дела?\n".encode("cp1251"), "Save it as UTF-8"),
        (gzip.compress(b"some text\n" * 100)[:-12], "damaged gzip"),
        (random.Random(0).randbytes(2000), "not a text file"),
    ],
    ids=["mixed", "regional", "cut-gzip", "junk"],
)
def test_bad_bytes_are_refused(data, message):
    with pytest.raises(LoomletError, match=message):
        lines_of(data)


def test_paths(tmp_path):
    (tmp_path / "recipe").write_bytes(b"\xef\xbb\xbfa: 1\r\nb: 2")
    assert read_text(tmp_path / "recipe") == "a: 1\nb: 2\n"
    with pytest.raises(LoomletError, match="does not exist"):
        read_text(tmp_path / "missing")
    with pytest.raises(LoomletError, match="is a folder"):
        read_text(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_a_pipe_gives_each_line_as_it_arrives():
    reader, writer = os.pipe()
    os.write(writer, "Grüß Gott\n".encode())
    lines = read_lines(Path(f"/dev/fd/{reader}"))
    assert next(lines) == "Grüß Gott"
    os.close(writer)
    assert list(lines) == []
    os.close(reader)
