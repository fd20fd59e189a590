"""Filling the empty targets of an XLIFF file. They are spliced into its text, so nothing else in it changes."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from lxml import etree

from loomlet.errors import LoomletError

from .memories import INLINE_TAG, SAFELY, UNITS, Element, inline_text, is_to_be_translated, name_of, parsing

# In a document that is known to be well formed. Only the tags of elements are captured.
MARKUP = re.compile(r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<![^<>]*|(<(?:[^>"']|"[^"]*"|'[^']*')*>)""", re.DOTALL)
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MOST_BYTES = 256 << 20


class Place(NamedTuple):
    start: int
    inside: int
    closing: int  # where its end tag starts
    end: int


class Xliff:
    def __init__(self, path: Path) -> None:
        with parsing(path) as file:
            if len(data := file.read(MOST_BYTES + 1)) > MOST_BYTES:
                raise LoomletError(f"{path} holds over {MOST_BYTES >> 20} MB. Split it.")
            tree = etree.parse(io.BytesIO(data), etree.XMLParser(**SAFELY))
        if name_of(root := tree.getroot()) != "xliff":
            raise LoomletError(f"{path} is not XLIFF: its root is <{name_of(root)}>.")
        if (declared := tree.docinfo.internalDTD) is not None and declared.entities():
            raise LoomletError(f"{path} declares entities, which are not read. Write them out.")
        self.encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(data[:2], tree.docinfo.encoding)
        self.text = data.decode(self.encoding)
        self.places = dict(zip(root.iter(etree.Element), _places(self.text), strict=True))
        self.units = [unit for unit in root.iter(*UNITS) if is_to_be_translated(unit) and _lacks_a_target(unit)]
        self.inline = [inline_text(_source_of(unit), path) for unit in self.units]

    @property
    def sources(self) -> list[str]:
        return [text for text, _ in self.inline]

    def filled(self, translations: Sequence[str]) -> bytes:
        pieces, done = list[str](), 0
        for unit, (_, tags), translation in zip(self.units, self.inline, translations, strict=True):
            start, end, opening = self._target_place(unit)
            markup = {escape(tag): self._markup(*part) for tag, part in tags.items()}
            parts = re.split(f"({escape(INLINE_TAG.pattern)})", escape(NOT_XML.sub("", translation)))
            name = re.split(r"[\s>]", opening.lstrip()[1:])[0]
            pieces += self.text[done:start], opening, *(markup.get(part, part) for part in parts), f"</{name}>"
            done = end
        return "".join([*pieces, self.text[done:]]).encode(self.encoding, "xmlcharrefreplace")

    def _target_place(self, unit: Element) -> tuple[int, int, str]:
        """The stretch to replace, and the target's start tag. A new one follows the source, indented as that is."""
        if (target := unit.find("{*}target")) is not None:
            place = self.places[target]
            return place.start, place.end, re.sub(r"\s*/>$", ">", self.text[place.start : place.inside])
        place, prefix = self.places[source := _source_of(unit)], f"{source.prefix}:" if source.prefix else ""
        before = self.text[max(0, place.start - 200) : place.start]
        return place.end, place.end, f"{before[len(before.rstrip()) :]}<{prefix}target>"

    def _markup(self, element: Element, part: str) -> str:
        start, inside, closing, end = self.places[element]
        return self.text[slice(*{"start": (start, inside), "end": (closing, end), "whole": (start, end)}[part])]


def _source_of(unit: Element) -> Element:
    """Some tools keep a copy with its sentences marked, which the target is to mirror."""
    return next(source for name in ("{*}seg-source", "{*}source") if (source := unit.find(name)) is not None)


def _lacks_a_target(unit: Element) -> bool:
    source, target = (unit.find(name) for name in ("{*}source", "{*}target"))
    if source is None or not (source.text or len(source)):
        return False
    return target is None or not ("".join(target.itertext()).strip() or any(name_of(x) != "mrk" for x in target))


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
