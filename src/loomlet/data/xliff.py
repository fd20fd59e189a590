"""Filling the empty targets of an XLIFF file. They are spliced into its text, so nothing else in it changes."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from lxml import etree

from loomlet.errors import LoomletError

from .limits import LARGEST_WHOLE, SAFELY, too_large
from .memories import (
    INLINE_TAG,
    UNITS,
    Element,
    inline_text,
    is_empty,
    is_locked,
    is_to_be_translated,
    name_of,
    parsing,
    unmatched_sentences,
    xliff_languages,
    xliff_segments,
)

# In a document that is known to be well formed. Only the tags of elements are captured.
MARKUP = re.compile(r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<![^<>]*|(<(?:[^>"']|"[^"]*"|'[^']*')*>)""", re.DOTALL)
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Place(NamedTuple):
    start: int
    inside: int
    closing: int  # where its end tag starts
    end: int


class Xliff:
    def __init__(self, path: Path) -> None:
        with parsing(path) as file:
            if len(data := file.read(LARGEST_WHOLE + 1)) > LARGEST_WHOLE:
                raise too_large(path, LARGEST_WHOLE)
            tree = etree.parse(io.BytesIO(data), etree.XMLParser(**SAFELY))
        if name_of(root := tree.getroot()) != "xliff":
            raise LoomletError(f"{path} is not XLIFF: its root is <{name_of(root)}>.")
        if (declared := tree.docinfo.internalDTD) is not None and declared.entities():
            raise LoomletError(f"{path} declares entities, which are not read. Write them out.")
        self.encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(data[:2], tree.docinfo.encoding)
        self.text = data.decode(self.encoding)
        self.places = dict(zip(root.iter(etree.Element), _places(self.text), strict=True))
        units = list(filter(is_to_be_translated, root.iter(*UNITS)))
        self.unmatched = sum(map(unmatched_sentences, units))
        segments = (sides for unit in units for sides in xliff_segments(unit) if not is_locked(unit, sides[0]))
        self.segments = [
            (source, target) for source, target in segments if is_empty(target) and (source.text or len(source))
        ]
        self.inline = [inline_text(source, path) for source, _ in self.segments]

    @property
    def sources(self) -> list[str]:
        return [text for text, _ in self.inline]

    @property
    def languages(self) -> set[tuple[str | None, str | None]]:
        return {xliff_languages(source) for source, _ in self.segments}

    def filled(self, translations: Sequence[str]) -> bytes:
        pieces, done = list[str](), 0
        for segment, (source, tags), translation in zip(self.segments, self.inline, translations, strict=True):
            start, end, opening = self._target_place(*segment)
            parts = INLINE_TAG.split(NOT_XML.sub("", translation))
            if not _keeps_its_tags(parts[1::2], tags):  # where the source's own cross each other
                parts = ["".join(parts[::2]), *INLINE_TAG.findall(source)]
            content = (self._markup(*tags[part]) if part in tags else escape(part) for part in parts)
            name = re.split(r"[\s>]", opening.lstrip()[1:])[0]
            pieces += self.text[done:start], opening, *content, f"</{name}>"
            done = end
        return "".join([*pieces, self.text[done:]]).encode(self.encoding, "xmlcharrefreplace")

    def _target_place(self, source: Element, target: Element | None) -> tuple[int, int, str]:
        """The stretch to replace, and the target's start tag. A new one follows the source, indented as that is."""
        if target is not None:
            place = self.places[target]
            return place.start, place.end, re.sub(r"\s*/>$", ">", self.text[place.start : place.inside])
        place, prefix = self.places[source], f"{source.prefix}:" if source.prefix else ""
        before = self.text[max(0, place.start - 200) : place.start]
        return place.end, place.end, f"{before[len(before.rstrip()) :]}<{prefix}target>"

    def _markup(self, element: Element, part: str) -> str:
        start, inside, closing, end = self.places[element]
        return self.text[slice(*{"start": (start, inside), "end": (closing, end), "whole": (start, end)}[part])]


def _keeps_its_tags(written: list[str], tags: dict[str, tuple[Element, str]]) -> bool:
    """Whether each is there once, and the elements nest."""
    opened = []
    for element, part in (tags[tag] for tag in written if tag in tags):
        if part == "start":
            opened.append(element)
        elif part == "end" and (not opened or opened.pop() is not element):
            return False
    return sorted(tag for tag in written if tag in tags) == sorted(tags)


def _places(text: str) -> Iterator[Place]:
    """Of the elements, in the order of their start tags."""
    places, opened = list[Place](), list[int]()
    for match in MARKUP.finditer(text):
        if (tag := match[1]) and tag[1] == "/":
            index = opened.pop()
            places[index] = places[index]._replace(closing=match.start(), end=match.end())
        elif tag:
            opened += [len(places)] * (not tag.endswith("/>"))
            places.append(Place(*match.span(), match.end(), match.end()))
    return iter(places)
