"""A progress bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from loomlet.messages import log

Show = Callable[[float | None, str], None]  # the share done, if known, and a few words
BRIEF = 0.2  # seconds; work that is over by then gets no bar


@contextmanager
def progress(title: str, *, line_seconds: float = 10) -> Iterator[Show]:
    last, on_terminal = time.monotonic(), sys.stderr.isatty()

    def show(done: float | None, words: str) -> None:
        nonlocal last
        if time.monotonic() - last < (BRIEF if on_terminal else line_seconds):
            return
        if on_terminal:
            return bar()(done, words)
        last = time.monotonic()
        log.info("%s %s%s", title, "" if done is None else f"{done:4.0%}  ", words)

    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(_bar(title)))
        yield show


@contextmanager
def _bar(title: str) -> Iterator[Show]:
    from logging import INFO

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = title, BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2, redirect_stdout=False,
        disable=not log.isEnabledFor(INFO),
    ) as bar:  # fmt: skip
        task = bar.add_task("", total=None)
        yield lambda done, words: bar.update(task, total=done and 1, completed=done, description=words)
