"""A user's terms, and where they occur in a text."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import replace
from pathlib import Path

from loomlet.errors import LoomletError
from loomlet.messages import log

from .capitals import in_capitals
from .headings import language_code
from .language import Languages, differ
from .marks import UNIT, Mark
from .parallel import Columns, read_pairs, recall_columns, settle_columns
from .patterns import Pattern
from .unseen import as_seen

Units = tuple[str, ...]
ENTITY = Pattern(r"&#?\w{2,9};")
WRITTEN_UNIT = Pattern(f"{ENTITY.pattern}|{UNIT.pattern}")


def _units(text: str) -> Units:
    seen = unicodedata.normalize("NFC", as_seen(_unescaped(text)))
    return tuple(UNIT.findall(seen.replace("’", "'").replace("\u2011", "-")))


def _unescaped(text: str) -> str:
    if "&" not in text:
        return text
    from html import unescape

    return ENTITY.sub(lambda entity: unescape(entity[0]), text)


def _placed_units(text: str) -> list[tuple[tuple[int, int], str]]:
    """Each after its span. An entity is a letter of its word, a sign or a space."""
    shape = ENTITY.sub(lambda entity: "x" * len(entity[0]) if _unescaped(entity[0]).isalpha() else entity[0], text)
    spans = (match.span() for match in WRITTEN_UNIT.finditer(shape))
    return [(span, unit) for span in spans if (unit := "".join(_units(text[slice(*span)])))]


def _folded(units: Units) -> Units:
    return tuple(unit.casefold().replace("i\u0307", "i").replace("ı", "i") for unit in units)  # İ and ı are Turkish


def _fits(term: Units, text: Units) -> bool:
    """A text may add capitals to a term, as at the start of a sentence, but may not lose any."""
    return all(found == word or found in _capitalised(word) for word, found in zip(term, text, strict=True))


def _capitalised(word: str) -> list[str]:
    return [in_capitals(word[:end], language) + word[end:] for language in (None, "tr") for end in (1, len(word))]


def opening(term: str, source: str) -> str:
    """A term as the first words of that sentence's translation."""
    return term[0].upper() + term[1:] if source[0].isupper() and term.split()[0].islower() else term


def holds(text: str, term: str) -> int:
    units, wanted = _units(text), _units(term)
    return sum(_fits(wanted, units[i : i + len(wanted)]) for i in range(len(units) - len(wanted) + 1))


def _columns(path: Path, languages: Languages) -> Columns:
    """Those that are named for the sides or the languages, or else the first two."""
    if not path.is_file():  # a pipe can be read only once
        return Columns(leftmost=True)
    sides = ((f"source {noun}", f"target {noun}") for noun in ("term", "text"))
    for source, target in ("source", "target"), *sides, ("term", "translation"), languages:
        if source and (named := recall_columns(path, Columns(source=source, target=target))).source:
            return replace(named, leftmost=True)
    beside = recall_columns(path, Columns(target=languages[1], leftmost=True))
    first = settle_columns(path, replace(beside, leftmost=True))
    if differ(languages, (language_code(first.source), language_code(first.target))):
        raise LoomletError(
            f"{path} starts with the columns {first.source} and {first.target}, and the model translates from "
            f"{languages[0]} to {languages[1]}. Give it exactly one column for each of those."
        )
    log.info(f"{path.name}: the terms are in column {first.source}, and their translations in column {first.target}.")
    return first


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]], name: str = "The glossary") -> None:
        self.entries: dict[Units, dict[Units, str]] = {}  # by folded words, and then as they are written
        self.lengths: dict[str, set[int]] = defaultdict(set)  # of the terms that start with a word
        for source, target in entries:
            if (units := _units(source)) and (target := " ".join(target.split())):
                self.lengths[_folded(units)[0]].add(len(units))
                if (other := self.entries.setdefault(_folded(units), {}).setdefault(units, target)) != target:
                    raise LoomletError(f"{name} gives {source!r} as both {other!r} and {target!r}. Keep one of them.")
        if not self.entries:
            raise LoomletError(f"{name} has no term with a translation.")

    @classmethod
    def read(cls, paths: Sequence[Path], languages: Languages) -> Glossary:
        entries = (pair for path in paths for pair in read_pairs([path], _columns(path, languages)))
        return cls(entries, " with ".join(map(str, paths)))

    def terms(self, text: str, marks: Sequence[Mark] = (), offset: int = 0) -> list[Mark]:
        """Whole words that cut into no mark, the longest first. The text starts at `offset` of the marks' line."""
        if self.lengths.keys().isdisjoint(_folded(_units(text))):
            return []
        found, placed = [], _placed_units(text)
        spans, units = [span for span, _ in placed], tuple(unit for _, unit in placed)
        for i, word in enumerate(folded := _folded(units)):
            for end in (i + length for length in self.lengths.get(word, ()) if i + length <= len(units)):
                written = self.entries.get(folded[i:end], {})
                fitting = (target for term, target in written.items() if _fits(term, units[i:end]))
                if target := written.get(units[i:end]) or next(fitting, None):
                    found.append(Mark(spans[i][0], spans[end - 1][1], target, "term"))
        inside = {place - offset for mark in marks for place in range(mark.start + 1, mark.end)}
        taken = {mark.start - offset for mark in marks if mark.is_paired or mark.kind == "ordered"}
        terms = []
        for term in sorted(found, key=lambda term: term.start - term.end):
            if inside.isdisjoint(term[:2]) and taken.isdisjoint(places := range(term.start, term.end)):
                taken.update(places)
                terms.append(term._replace(text=opening(term.text, text)) if len(places) == len(text) else term)
        return terms
