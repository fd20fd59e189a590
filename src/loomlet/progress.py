"""A progress bar on a terminal, and a plain line now and then anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loomlet.messages import log

Show = Callable[[float | None, str], None]  # the share done, if known, and a few words


@contextmanager
def progress(title: str, *, line_seconds: float = 10) -> Iterator[Show]:
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = title, BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, words: bar.update(task, total=done and 1, completed=done, description=words)
        return

    last = time.monotonic()

    def show(done: float | None, words: str) -> None:
        nonlocal last
        if time.monotonic() - last >= line_seconds:
            last = time.monotonic()
            log.info("%s %s%s", title, "" if done is None else f"{done:4.0%}  ", words)

    yield show
