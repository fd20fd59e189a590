"""A Markdown document as its prose, a paragraph on each line, and what is copied around that."""

import re
from collections.abc import Container, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from .limits import DEEPEST
from .marks import FRONT_MATTER

# What CommonMark takes for lines of a paragraph: notes, containers, mathematics, templates and other kinds of table.
OWN_LINE = re.compile(r"\s*(?::::|!!!|\$\$|\{%|\[![A-Z]+]|\+[-=]|\|)")
HOLDS_INDENTED_PROSE = "!!!", "???", "[^"
REFERENCE = re.compile(r"(`+).*?\1|(?<![\w\]])\[(?![xX]]|\^)(?P<words>[^][]+)](?:\[(?P<label>[^][]*)]|(?![(:]))")


def markdown_parts(document: str) -> Iterator[tuple[str, str]]:
    """Pairs of what to copy and what to translate. Blank lines part no prose, since a comment may hold them."""
    for is_prose, run in groupby(_blocks(document), itemgetter(0)):
        text = "".join(text for _, text in run)
        yield ("", text) if is_prose else (text, "")


def _blocks(document: str) -> Iterator[tuple[bool, str]]:
    """Each with whether it is prose."""
    if front := re.match(FRONT_MATTER, document, re.DOTALL):
        yield False, front[0]
    body, found, done, last = document[front.end() if front else 0 :], dict[str, Any](), 0, ""
    lines, parser = re.findall(r".*\n|.+", body), MarkdownIt(options_update={"maxNesting": DEEPEST}).enable("table")
    for token in parser.parse(body.replace("\r", " "), found):
        is_indented_prose = token.type == "code_block" and last.startswith(HOLDS_INDENTED_PROSE)
        if (token.type in ("inline", "html_block") or is_indented_prose) and token.map and token.map[0] >= done:
            between, own = "".join(lines[done : token.map[0]]), lines[slice(*token.map)]
            yield not between.strip(), between
            done, last = token.map[1], token.content
            if token.type == "inline":
                yield True, _labelled(_joined(own, last.split("\n")), found.get("references", ()))
            else:
                yield True, "".join(own)
    yield False, "".join(lines[done:])


def _joined(lines: list[str], bare: list[str]) -> str:
    """`bare` are the lines without the indents and the markers of the lists and quotes that hold them."""
    joined = lines[:1]
    for line, before, words in zip(lines[1:], bare, bare[1:], strict=False):
        if before.endswith(("  ", "\\")) or OWN_LINE.match(before) or OWN_LINE.match(words) or words.startswith("[^"):
            joined.append(line)
        else:
            joined[-1:] = joined[-1].rstrip(), f" {words.lstrip()}\n"
    return "".join(joined)


def _labelled(prose: str, labels: Container[str]) -> str:
    """A link such as [this] finds its address by its words, so it needs a label before those are translated."""

    def in_full(link: re.Match[str]) -> str:
        label = link["label"] or link["words"]
        return f"[{link['words']}][{label.lower()}]" if label and normalizeReference(label) in labels else link[0]

    return REFERENCE.sub(in_full, prose)
