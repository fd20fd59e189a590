"""Tagged sentences, from CoNLL columns or CoNLL-U."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from loomlet.data.columns import Layout
from loomlet.data.table_formats import SAMPLE
from loomlet.data.tables import TABLES
from loomlet.data.text import read_lines, suffix_of
from loomlet.errors import LoomletError

CONLLU = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
WORD = "(word|token|form)s?"
SENTENCE = r"sent(ence)?[-_ ]?(id|idx|index|no|num|number|#)?"
TAG = "((ner|pos)[-_])?(tag|label|ner)s?"
NUMBERING = rf"{SENTENCE}|(.*[-_ ])?(id|idx|index)"
HEADER = rf"(.* )?{WORD} (.* )?({TAG}|{SENTENCE})( .*)?"
FORMAT = "Write a word and its tag on each line, split by a tab or spaces, and a blank line after each sentence."


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]
    path: Path = Path()
    document: int = 0  # from 1, if the file marks where they start

    @property
    def texts(self) -> list[str]:
        return self.words


class Row(NamedTuple):
    line: int
    cells: list[str]
    document: int


def read_sentences(paths: Sequence[Path], layout: Layout) -> Iterator[Sentence]:
    """The word is where a header says, or else first after any number, and the tag last. CoNLL-U has its own."""
    if len(layout.text) > 1:
        raise LoomletError("Tagged sentences have one column of words. Give --text once.")
    for path in paths:
        if suffix_of(path) in TABLES and suffix_of(path) != ".tsv":
            raise LoomletError(f"{path} is a table, and tags are read from CoNLL columns or CoNLL-U. {FORMAT}")
        yield from _sentences(path, layout)


def _sentences(path: Path, layout: Layout) -> Iterator[Sentence]:
    rows = _rows(path)
    head = list(islice(rows, SAMPLE))
    is_header = head and re.fullmatch(HEADER, " ".join(head[0].cells).casefold())
    names = [cell.casefold() for cell in head.pop(0).cells] if is_header else []
    widths = Counter(len(row.cells) for row in head if row.cells)
    if (width := max(widths, key=widths.__getitem__, default=0)) < 2:
        raise LoomletError(f"{path} holds no tagged words. {FORMAT}")
    numbered = width > 2 and all(row.cells[0][:1].isdecimal() for row in head if len(row.cells) == width)
    universal = numbered and width == len(CONLLU)
    names = CONLLU if universal else names * (len(names) == width)
    usual = next((at for at, name in enumerate(names) if at >= numbered and re.fullmatch(WORD, name)), int(numbered))
    word = _column(path, layout.text[0], names, width) if layout.text else usual
    ids = [at for at, name in enumerate(names) if re.fullmatch(SENTENCE, name)]
    last = max((at for at, name in enumerate(names) if not re.fullmatch(NUMBERING, name)), default=width - 1)
    tag = _column(path, layout.label, names, width) if layout.label else 3 if universal else last
    rows = _parted(chain(head, rows), ids[0], width) if ids else chain(head, rows)
    for filled, group in groupby(rows, lambda row: bool(row.cells)):
        rows_in = list(group)
        sentence = Sentence([], [], path, rows_in[0].document)
        for line, cells, _ in rows_in if filled else ():
            if len(cells) != width and cells[0].startswith("#"):
                continue
            if len(cells) != width:
                raise LoomletError(f"{path}, line {line} has {len(cells)} columns, and the others {width}. {FORMAT}")
            if not universal or cells[0].isdecimal():  # a range (1-2) or an empty node (1.1) is no word
                sentence.words.append(cells[word])
                sentence.tags.append(cells[tag])
        if sentence.words:
            yield sentence


def _parted(rows: Iterator[Row], column: int, width: int) -> Iterator[Row]:
    """With a break wherever the sentence's id changes. Some files give it only at a sentence's first word."""
    last = ""
    for row in rows:
        if len(row.cells) == width and row.cells[column] not in ("", last):
            last = row.cells[column]
            yield row._replace(cells=[])
        yield row


def _unquoted(cell: str) -> str:
    """A spreadsheet encloses a cell that holds a quote or a comma."""
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"[^",]*+(?:""|,)(?:[^"]|"")*"', cell) else cell


def _rows(path: Path) -> Iterator[Row]:
    """A row without cells ends a sentence."""
    document = 0
    for number, line in enumerate(read_lines(path), 1):
        line = line.rstrip().lstrip(" ")
        document += bool(re.match(r"-DOCSTART-|#\s+newdoc\b", line))
        if re.match(r"#\s+[\w .:]+=|#\s+new(doc|par)\b", line):  # a comment; `# O` is the word "#"
            continue
        cells = [_unquoted(cell.strip()) for cell in line.split("\t")] if "\t" in line else re.findall("[^ ]+", line)
        yield Row(number, [] if line.startswith("-DOCSTART-") else cells, document)


def _column(path: Path, column: str, names: list[str], width: int) -> int:
    if column.lower() in names:
        return names.index(column.lower())
    if column.isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    named = f", or one of {', '.join(names)}" if names else ""
    raise LoomletError(f"{path} has no column {column!r}. Give a number from 1 to {width}{named}.")
