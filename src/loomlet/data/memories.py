"""Translation memories: TMX, XLIFF 1.2 and XLIFF 2. Inline elements become tags of the kind that any text may hold."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from lxml import etree

from loomlet.errors import LoomletError

from .language import same_language
from .limits import DEEPEST, SAFELY, too_deep
from .table_formats import Records
from .text import open_file

UNITS = "{*}trans-unit", "{*}segment"  # of XLIFF 1.2 and 2
XML = "{http://www.w3.org/XML/1998/namespace}"
WRAPPERS, OPENERS, CLOSERS = ("g", "pc", "hi", "mrk"), ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
INLINE_TAG = re.compile(r'(</?inline:[\w.-]+(?:/| translate="no")?>)')
Element = Any


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


@contextmanager
def parsing(path: Path) -> Iterator[Any]:
    try:
        with open_file(path) as file:
            yield gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
    except (etree.XMLSyntaxError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LoomletError(f"{path} is damaged or is not XML: {error}. Export it again.") from None


def inline_text(segment: Element, path: Path) -> tuple[str, dict[str, tuple[Element, str]]]:
    """Its text; and for each tag in that, the element and the part of it: "start", "end" or "whole"."""
    tags, seen = dict[str, tuple[Element, str]](), Counter[str]()

    def tag(form: str, element: Element, part: str) -> str:
        key = next((x for name in ("rid", "startRef", "i", "id", "x", "mid") if (x := element.get(name))), "")
        key = re.sub(r"\W", "-", key, flags=re.ASCII) + "w" * (part == "start")
        seen[form + key] += 1
        tags[text := form.format(f"inline:{key}.{seen[form + key]}")] = element, part
        return text

    def content(parent: Element, depth: int = 0) -> str:
        if depth > DEEPEST:
            raise too_deep(f"{path}, line {parent.sourceline}")
        text = parent.text or ""
        for child in parent:
            if child.tag is etree.Entity:
                raise LoomletError(f"{path}, line {parent.sourceline}: {child.text} is an entity. Write it out.")
            name, kept = name_of(child), child.get("translate") == "no" or child.get("mtype") == "protected"
            if change := _tracked_change(child):
                text += content(child, depth + 1) if change == "ins" else ""
            elif name in WRAPPERS and not kept and (child.text or len(child)):
                start = tag("<{}>", child, "start")
                tags[end := start.replace("<", "</")] = child, "end"
                text += start + content(child, depth + 1) + end
            elif isinstance(child.tag, str):
                opener = '<{} translate="no">' if kept else "<{}>"
                text += tag(opener if name in OPENERS else "</{}>" if name in CLOSERS else "<{}/>", child, "whole")
            text += child.tail or ""
        return text

    spacing = next((x for each in (segment, *segment.iterancestors()) if (x := each.get(f"{XML}space"))), None)
    return content(segment) if spacing == "preserve" else re.sub(r"(?<=\S)\n[ \t]+(?=\S)", " ", content(segment)), tags


def untagged(text: str) -> str:
    """Without the tags that stand for inline elements."""
    return INLINE_TAG.sub(lambda tag: " " * tag[0].endswith("/>"), text)


def _attribute(element: Element, name: str) -> str | None:
    """In any tool's namespace."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), None)


def _tracked_change(element: Element) -> str | None:
    """As Trados and memoQ mark one: "ins" or "del"."""
    return {"x-sdl-added": "ins", "x-sdl-deleted": "del"}.get(element.get("mtype")) or _attribute(element, "tctype")


def is_locked(unit: Element, source: Element) -> bool:
    """Trados locks a unit's sentences, and other tools the unit."""
    own = (each for each in unit.iterfind("{*}seg-defs/{*}seg") if each.get("id") == source.get("mid"))
    return any(_attribute(each, "locked") in ("true", "locked") for each in (unit, *own))


def is_to_be_translated(unit: Element) -> bool:
    return next((x for each in (unit, *unit.iterancestors()) if (x := each.get("translate"))), "yes") != "no"


def xliff_languages(unit: Element) -> tuple[str | None, str | None]:
    source, target = (
        next((code for each in unit.iterancestors() for name in names if (code := each.get(name))), None)
        for names in (("source-language", "srcLang"), ("target-language", "trgLang"))
    )
    return source, target


def xliff_segments(unit: Element) -> list[tuple[Element, Element | None]]:
    """Each source with its target. Some tools mark a unit's sentences, in a copy of its source and in its target."""
    sources, targets = map(_sentences, sides := _sides(unit))
    if sources and targets:
        return [(sources[key], targets[key]) for key in targets if key in sources]
    return [] if sides[0] is None else [sides]


def unmatched_sentences(unit: Element) -> int:
    """Those that a target's marks leave out. A translator may have joined them to others, so they are not filled."""
    sources, targets = map(_sentences, _sides(unit))
    return len(sources.keys() - targets.keys()) if targets else 0


def _sides(unit: Element) -> tuple[Element | None, Element | None]:
    source = unit.find("{*}seg-source")
    return unit.find("{*}source") if source is None else source, unit.find("{*}target")


def _sentences(side: Element | None) -> dict[str, Element]:
    return {} if side is None else {mrk.get("mid"): mrk for mrk in side.iterfind(".//{*}mrk[@mtype='seg']")}


def is_empty(side: Element | None) -> bool:
    if side is None:
        return True
    return not "".join(side.itertext()).strip() and all(name_of(x) in WRAPPERS for x in side.iterdescendants("*"))


def _xliff_texts(unit: Element, path: Path) -> Iterator[dict[str, str]]:
    (first, second), states = xliff_languages(unit), {each.get("state") for each in (unit, *unit.iterfind("{*}target"))}
    for sides in xliff_segments(unit):
        source, target = ("" if is_empty(side) else inline_text(side, path)[0] for side in sides)
        if not is_to_be_translated(unit) or (source == target and states & {"new", "needs-translation", "initial"}):
            target = ""  # tools fill a target with a copy of its source
        yield {first or "source": source, second if second and second != first else "target": target}


def _tmx_texts(unit: Element, source: str | None, path: Path) -> dict[str, str]:
    variants = ((seg.getparent(), inline_text(seg, path)[0]) for seg in unit.iterfind("{*}tuv/{*}seg"))
    texts = {tuv.get(f"{XML}lang") or tuv.get("lang", ""): text for tuv, text in variants}
    return {code: "" for code in texts if source and same_language(code, source)} | texts


def memory_records(path: Path) -> Records:
    """If a memory has both `en` and `en-US`, the first stands for either."""
    general = [code for code in memory_languages(path) if "-" not in code]
    for line, texts in _records(path):
        regional = {code.partition("-")[0]: text for code, text in texts.items() if text}
        yield line, texts | {code: regional.get(code, "") for code in general if not texts.get(code)}


def _records(path: Path) -> Records:
    """Each unit's texts, by language. A TMX file's source language comes first."""
    with parsing(path) as file:
        source = ""
        for _, unit in etree.iterparse(file, tag=["{*}header", "{*}tu", *UNITS], **SAFELY):
            if name_of(unit) == "header":
                source = unit.get("srclang")
                continue
            for texts in [_tmx_texts(unit, source, path)] if name_of(unit) == "tu" else _xliff_texts(unit, path):
                yield unit.sourceline, {code.lower().replace("_", "-"): text for code, text in texts.items()}
            unit.clear()
            while unit.getprevious() is not None:
                del unit.getparent()[0]


def memory_languages(path: Path) -> dict[str, str]:
    """A record with every language. A memory is read many times in training, and this takes a reading of its own."""
    return _languages(path, path.stat().st_ctime_ns if path.exists() else 0)


@lru_cache
def _languages(path: Path, _changed: int) -> dict[str, str]:
    return {code: "" for _, texts in _records(path) for code in texts}
