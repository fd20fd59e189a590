"""A Markdown document as its prose, a paragraph on each line, and what is copied around that."""

import re
from collections.abc import Container, Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

FRONT_MATTER = re.compile(r"(---|\+\+\+)\n(?:\w+ ?[:=]|#).*?\n\1\n", re.DOTALL)
# Not after a hard break, and not around the notes, containers and mathematics that CommonMark takes for prose.
KEPT_BREAK = re.compile(r"(?:  |\\|\[![A-Z]+])$|^\s*(?::::|!!!|\$\$)")
OWN_LINE = ":::", "$$", "[^"
REFERENCE = re.compile(r"`[^`]*`|\[([^][]+)](?:\[([^][]*)]|(?![(:]))")


def markdown_parts(document: str) -> Iterator[tuple[str, str]]:
    """Each stretch to copy, with the prose that follows it."""
    front, found = FRONT_MATTER.match(document), dict[str, Any]()
    copied = front[0] if front else ""
    body, done = document[len(copied) :], 0
    lines = re.findall(r".*\n|.+", body)
    for token in MarkdownIt().enable("table").parse(body, found):
        if token.type in ("inline", "html_block") and token.map and (start := token.map[0]) >= done:
            own = lines[start : token.map[1]]
            prose = "".join(own) if token.type == "html_block" else _joined(own, token.content.split("\n"))
            yield copied + "".join(lines[done:start]), _labelled(prose, found.get("references", ()))
            copied, done = "", token.map[1]
    yield copied + "".join(lines[done:]), ""


def _joined(lines: list[str], bare: list[str]) -> str:
    """`bare` are the lines without the indents and the markers of the lists and quotes that hold them."""
    text = lines[0]
    for line, previous, words in zip(lines[1:], bare, bare[1:], strict=False):
        is_kept = KEPT_BREAK.search(previous) or words.lstrip().startswith(OWN_LINE)
        text = text + line if is_kept else f"{text.rstrip()} {words.lstrip()}\n"
    return text


def _labelled(prose: str, labels: Container[str]) -> str:
    """A link such as [this] finds its address by its words, so it needs a label before those are translated."""

    def in_full(link: re.Match[str]) -> str:
        label = link[2] or link[1]
        return (
            f"[{link[1]}][{label.lower()}]"
            if label and label[0] != "^" and normalizeReference(label) in labels
            else link[0]
        )

    return REFERENCE.sub(in_full, prose)
