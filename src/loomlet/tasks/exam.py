"""Labelled data for a head: reading it, and scoring the head on it."""

from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from loomlet.data.columns import Layout, Needs
from loomlet.data.conll import read_sentences
from loomlet.data.labelled import Example, read_examples
from loomlet.data.table_formats import is_sheet_error
from loomlet.data.windowing import in_windows
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.progress import Show

from . import answer, choose, classify, rank, similarity, tag
from .head import Head
from .kinds import KINDS
from .scoring import Scored

# Each has `references`, `lessons` and `score`.
TASKS: dict[str, Any] = {
    "classify": classify, "similarity": similarity, "rank": rank, "choose": choose, "answer": answer, "tag": tag,
}  # fmt: skip


def read_labelled(
    kind: str, paths: Sequence[Path], layout: Layout, needs: Needs, blank_label: bool = False
) -> list[Any]:
    """Examples, or for `tag` sentences. Rows that lack a text or a label are skipped and counted."""
    if kind == "tag":
        return list(read_sentences(paths, layout))
    rows = list(read_examples(paths, layout, replace(needs, labelled=True)))
    has_text = any if kind == "choose" else all
    unlabelled = () if blank_label or kind == "answer" else ("", "[]")
    cases = [row for row in rows if has_text(row.texts) and row.label not in unlabelled and not _is_an_error(kind, row)]
    if not cases:
        raise LoomletError(f"{paths[0]} has no row with both a text and a label. Check --text and --label.")
    if len(cases) < len(rows):
        log.warning("Skipped rows: %s with no text or no label.", f"{len(rows) - len(cases):,}")
    return cases


def _is_an_error(kind: str, row: Example) -> bool:
    """A passage about spreadsheets may hold one as its answer."""
    is_quoted = kind == "answer" and row.label in row.texts[1] and row.label != row.texts[1]
    return is_sheet_error(row.label) and not is_quoted


class Exam(Struct, frozen=True):
    examples: list[Any]
    gold: list[Any]

    @classmethod
    def of(cls, head: Head, examples: list[Any]) -> Exam:
        return cls(examples, TASKS[head.config.kind].references(head, examples))

    def take(self, head: Head, show: Show | None = None, **options: Any) -> Scored:
        kind, results = head.config.kind, list[Any]()
        for window in in_windows(self.examples, lambda example: example.texts):
            if kind == "tag":
                results += tag.tag_sentences(head, window)
            else:
                results += KINDS[kind].predict(head, [example.texts for example in window], **options)
            if show:
                show(len(results) / len(self.examples), f"{len(results):,} examples")
        return TASKS[kind].score(head, self.examples, self.gold, results)
