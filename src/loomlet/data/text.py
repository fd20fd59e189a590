"""Text files as lines: plain or gzipped, streamed, and split only where a line really ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from loomlet.errors import LoomletError

from .limits import LARGEST_WHOLE, LONGEST_LINE, too_large

BLOCK = 1 << 20  # bytes read at a time
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Offered to chardet only so that other scripts and accents are refused, and not garbled as Windows-1252.
REFUSED_ENCODINGS = [
    "cp874", "cp932", "cp949", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257",
    "euc_jis_2004", "gb18030",
]  # fmt: skip


def read_text(path: Path, most: int = LARGEST_WHOLE) -> str:
    """A file's whole text, with every line ended by LF."""
    return joined(read_lines(path), path, most)


def joined(lines: Iterable[str], path: Path, most: int = LARGEST_WHOLE) -> str:
    text = io.StringIO()
    for line in lines:
        if text.tell() + len(line) > most:
            raise too_large(path, most)
        text.write(f"{line}\n")
    return text.getvalue()


def suffix_of(path: Path) -> str:
    """The suffix that gives a file's format, such as `.csv` for `Data.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_lines(path: Path, *, tail: bool = False) -> Iterator[str]:
    """A file's lines, without their ends. It is read once, front to back, so it may be a pipe."""
    with open_file(path) as stream:
        yield from stream_lines(stream, str(path), tail=tail)


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise LoomletError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        if path.is_dir():
            raise LoomletError(f"{path} is a folder. Give a file inside it.") from None
        raise LoomletError(f"{path} cannot be opened: {error.strerror}. Check the path.") from None


def stream_lines(stream: BinaryIO, name: str, *, tail: bool = False) -> Iterator[str]:
    """A stream's lines, each as soon as it has arrived. With `tail`, an empty one follows a final line end."""
    end, rest, count = None, "", 0  # end: LF, or CR once it is plain that the text holds no LF
    try:
        for text in _decode(_blocks(stream, name), name):
            if len(rest) > LONGEST_LINE:
                raise too_large(f"{name}, line {count + 1}", LONGEST_LINE)
            rest += text
            if "\n" in text:
                if end == "\r":
                    raise LoomletError(f"{name} mixes CR and LF line ends. Save it with LF throughout.")
                end = "\n"
            elif end is None and len(rest) > BLOCK and "\r" in rest[:-1]:
                end = "\r"
            if end and end in rest:
                *lines, rest = rest.split(end)
                count += len(lines)
                yield from map(_trim, lines)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "ignore")
        line = count + before.count(end or "\n") + 1
        raise LoomletError(
            f"{name}, line {line}: the byte 0x{error.object[error.start]:02X} does not fit the file's "
            "encoding, so it is damaged, mixes encodings or is not text. Save it as UTF-8 text."
        ) from None
    *lines, last = [rest] if end == "\n" else rest.split("\r")
    yield from map(_trim, [*lines, last] if tail or last.removeprefix("\ufeff") else lines)


def _trim(line: str) -> str:
    return line.rstrip("\r").removeprefix("\ufeff")  # files joined by `cat` have a mark at each seam


def _blocks(stream: Any, name: str) -> Iterator[bytes]:
    """The bytes, unzipped if need be, in blocks that stop at a line end where one is near."""
    if not hasattr(stream, "peek"):
        stream = io.BufferedReader(stream)
    try:
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), BLOCK)
        while block := stream.read1(BLOCK):
            yield block if block.endswith(b"\n") else block + stream.readline(BLOCK)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LoomletError(f"{name} is a damaged gzip file ({error}). Download or zip it again.") from None


def _decode(blocks: Iterator[bytes], name: str) -> Iterator[str]:
    """Opening blocks of ASCII say nothing about the encoding, so the first other block settles it."""
    for block in blocks:
        if block.isascii() and b"\0" not in block:
            yield block.decode()
        else:
            decoder = codecs.getincrementaldecoder(_encoding(block, name))()
            yield decoder.decode(block)
            yield from map(decoder.decode, blocks)
            yield decoder.decode(b"", final=True)


def _encoding(block: bytes, name: str) -> str:
    import chardet

    def detected(most: int) -> str | None:
        offered = ENCODINGS + REFUSED_ENCODINGS
        return chardet.detect(
            block, max_bytes=most, include_encodings=offered, no_match_encoding=None, compat_names=False
        )["encoding"]

    # The first line beyond ASCII says whether it is Unicode. A bad byte later in a UTF-8 file is then
    # an error at its line, where it would otherwise turn the whole file into garbled Windows-1252.
    telling = re.search(rb"[\x80-\xff].*\n?", block)
    found = detected(telling.end() if telling else len(block))
    if not str(found).startswith("utf"):
        found = detected(len(block))  # one line is too little to tell code pages apart
    if found in REFUSED_ENCODINGS:
        if block.decode(found, "replace") == block.decode("cp1252", "replace"):
            return "cp1252"
        raise LoomletError(f"{name} seems to be in an old regional encoding ({found}). Save it as UTF-8.")
    if found is None and b"\0" in block:
        raise LoomletError(f"{name} is not a text file. Unpack or export it, and save it as UTF-8 text.")
    return found or "utf-8"  # text that merely opens like a binary format, such as "GIF89a"
