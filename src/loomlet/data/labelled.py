"""Texts with their labels, from tables."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from loomlet.data.columns import Layout, Needs, open_columns
from loomlet.data.table_formats import cell_text


class Example(NamedTuple):
    texts: tuple[str, ...]
    label: str  # may be blank
    path: Path
    line: int


def read_examples(paths: Sequence[Path], layout: Layout, needs: Needs) -> Iterator[Example]:
    for path in paths:
        chosen = open_columns(path, layout, needs)
        chosen.announce()
        assert chosen.label is not None
        for row in chosen.table.filled:
            yield Example(chosen.texts(row), row.cells[chosen.label], path, row.line)


def listed(cell: str) -> list[str] | None:
    """The items of a cell that holds a JSON list. An object among them stands for its `text`."""
    try:
        items = json.loads(cell) if cell.startswith("[") else None
    except ValueError:
        return None
    return items and [cell_text(item.get("text") if isinstance(item, dict) else item) for item in items]
