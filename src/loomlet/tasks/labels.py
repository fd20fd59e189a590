"""Matching the labels in a user's file to a model's."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from loomlet.config.heads import HeadConfig
from loomlet.data.columns import as_number
from loomlet.errors import LoomletError
from loomlet.messages import log


class Labels:
    """A label may be written as its name, in any case, or as its number from 0."""

    def __init__(self, names: Sequence[str], by_place: bool = True) -> None:
        self.names, self.folded = names, {_loosely(name): name for name in names}
        by_value = {number: name for name in names if (number := as_number(name)) is not None}
        self.numbered = by_value or {float(index): name for index, name in enumerate(names) if by_place}

    @classmethod
    def of(cls, head: HeadConfig) -> Labels:
        """A head trained on a table has its labels in no order that a user knows."""
        return cls(head.labels, by_place=not head.columns)

    def find(self, written: str) -> str | None:
        for name in written, written.removeprefix("'"):  # which `predict` puts before a label such as +
            if name in self.names:
                return name
        number = as_number(written)
        return self.folded.get(_loosely(written)) if number is None else self.numbered.get(number)

    def match(self, written: Sequence[Sequence[str]], path: Path) -> list[list[str]]:
        """Under the model's names. A label that it lacks stays as written, and the user is told."""
        counts = Counter(label for labels in written for label in labels)
        found = {label: self.find(label) for label in sorted(counts)}
        report_unknown({label: count for label, count in counts.items() if not found[label]}, counts, self.names, path)
        if read := [f"{label} as {name}" for label, name in found.items() if name and name.lower() != label.lower()]:
            log.info("Reading the label %s.", _some(read))
        return [[found[label] or label for label in labels] for labels in written]


def _loosely(label: str) -> str:
    """Without its case, and with one spelling of what joins its words. `B-` stays unlike `B`."""
    return re.sub(r"\b[- ]+\b", " ", normalize("NFKC", label).casefold().replace("_", " ").strip())


def merged_spellings(written: Sequence[str]) -> dict[str, str]:
    """Each label's name: of those that are loosely the same, or differ as 28 and 28.0 do, the commonest."""
    spellings = defaultdict(list)
    for label, _ in Counter(written).most_common():
        spellings[re.sub(r"^(-?\d+)\.0+$", r"\1", _loosely(label))].append(label)
    if merged := [f"{other!r} into {name!r}" for name, *others in spellings.values() for other in others]:
        log.warning("Merged labels: %s.", _some(merged))
    return {label: labels[0] for labels in spellings.values() for label in labels}


def report_unknown(unknown: dict[str, int], counts: Counter[str], names: Sequence[str], path: Path) -> None:
    """Warn of labels that a model cannot give, or stop if the file has no other."""
    if not unknown:
        return
    these = _some([f"{label[:40]!r} ({count:,})" for label, count in Counter(unknown).most_common()])
    if len(unknown) == len(counts):
        raise LoomletError(
            f"The model knows none of the labels in {path}: {these}. Its own are {_some(names)}. "
            "Rename them, or pick another column with --label."
        )
    log.warning("The model does not know these labels, which count as errors: %s. Its own are %s.", these, _some(names))


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:10]) + (f" and {len(items) - 10:,} more" if len(items) > 10 else "")
