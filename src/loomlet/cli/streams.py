"""A file or a pipe as windows of rows, in bounded memory."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import batched
from pathlib import Path

from msgspec import Struct

from loomlet.data.columns import Chosen, Layout, Needs, open_columns
from loomlet.data.table_formats import Row
from loomlet.data.tables import TABLES, WORKBOOKS, line_table
from loomlet.data.text import read_lines, stream_lines, suffix_of
from loomlet.data.windowing import in_windows, is_full
from loomlet.errors import LoomletError
from loomlet.progress import progress

STANDARD_INPUT = Path("standard input")


class Source(Struct, frozen=True):
    """Rows on their way through a model."""

    chosen: Chosen
    total: int | None  # None for a pipe
    is_table: bool

    @classmethod
    def of_lines(cls, file: Path | None, name: str) -> Source:
        def opened() -> Chosen:
            return Chosen(line_table(file or STANDARD_INPUT, _lines(file), name), [0])

        return cls(opened(), _count(file, opened), is_table=False)

    @classmethod
    def of(cls, file: Path | None, layout: Layout, needs: Needs) -> Source:
        """A table, if its suffix, an option or the task says so, and else plain lines."""
        if layout == Layout() and needs.texts[0] == 1 and not (file and suffix_of(file) in TABLES):
            return cls.of_lines(file, "text")
        whole = file and (file.is_file() or suffix_of(file) in (*WORKBOOKS, ".parquet"))

        def opened() -> Chosen:
            return open_columns(file or STANDARD_INPUT, layout, needs, None if whole else _lines(file))

        chosen = opened()
        chosen.announce()
        return cls(chosen, _count(file, opened), is_table=True)

    def windows(self, title: str, *, to_screen: bool) -> Iterator[list[Row]]:
        """In order, with a progress bar unless the results themselves go to the terminal."""
        rows, done = self.chosen.table.written, 0
        with nullcontext() if to_screen and sys.stdout.isatty() else progress(title) as show:
            for window in _as_they_arrive(rows) if self.total is None else in_windows(rows, lambda row: row.cells):
                yield window
                done += len(window)
                if show:
                    show(done / self.total if self.total else None, f"{done:,} {'rows' if self.is_table else 'lines'}")
        if done < (self.total or 0):
            raise LoomletError(f"{self.chosen.table.path} was cut short while it was being read. Run this again.")


def arriving_lines(file: Path | None, most: int, quiet: bool) -> Iterator[tuple[str, ...]]:
    """Prompts in groups of up to `most`. `quiet` says that the results go to standard output."""
    for window in Source.of_lines(file, "prompt").windows("Generating", to_screen=quiet):
        yield from batched((row.cells[0] for row in window), most)


def _lines(file: Path | None) -> Iterator[str]:
    # A reader of our own: the interpreter cannot exit while a thread waits inside `sys.stdin`.
    return read_lines(file) if file else stream_lines(os.fdopen(os.dup(0), "rb"), str(STANDARD_INPUT))


def _count(file: Path | None, opened: Callable[[], Chosen]) -> int | None:
    """A pass over a file costs little beside a model's, and finds a broken row before any slow work."""
    return sum(1 for _ in opened().table.written) if file and (file.is_file() or not file.exists()) else None


def _as_they_arrive(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """Whatever has come in since the last window, so that a typed line gets its answer and a flood gets batches."""
    changed, waiting, characters = threading.Condition(), list[Row](), 0
    ending: list[Exception | None] = []

    def has_room() -> bool:
        return not is_full(len(waiting), characters)

    def read() -> None:
        nonlocal characters
        failure = None
        try:
            for row in rows:
                with changed:
                    changed.wait_for(has_room)
                    waiting.append(row)
                    characters += sum(map(len, row.cells))
                    changed.notify()
        except Exception as error:
            failure = error
        with changed:
            ending.append(failure)
            changed.notify()

    def take() -> list[Row]:
        nonlocal waiting, characters
        with changed:
            changed.wait_for(lambda: waiting or ending)
            window, waiting, characters = waiting, [], 0
            changed.notify()
        return window

    threading.Thread(target=read, daemon=True).start()
    yield from iter(take, [])
    if ending[0]:
        raise ending[0]
