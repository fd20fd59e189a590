"""Texts with their labels, from tables."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from loomlet.config.heads import Columns
from loomlet.data.columns import Layout, Needs, open_columns


class Example(NamedTuple):
    texts: tuple[str, ...]
    label: str  # may be blank
    path: Path
    line: int
    columns: Columns | None = None  # of its table
    start: int = 0  # about where the first answer begins, if the table says


def read_examples(paths: Sequence[Path], layout: Layout, needs: Needs) -> Iterator[Example]:
    for path in paths:
        chosen = open_columns(path, layout, needs)
        chosen.announce()
        assert chosen.label is not None
        columns, names = chosen.columns(), chosen.table.names or []
        starts = [index for index, name in enumerate(names) if re.fullmatch("starts|.*answer_start", name)]
        for row in chosen.table.filled:
            start = re.search(r"[0-9]{1,9}", row.cells[starts[0]]) if starts else None
            yield Example(
                chosen.texts(row), row.cells[chosen.label], path, row.line, columns, int(start[0]) if start else 0
            )
