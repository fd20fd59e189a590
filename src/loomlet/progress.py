"""A progress bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from threading import Timer

from loomlet.messages import log

Show = Callable[[float | None, str], None]  # the share done, if known, and a few words
BRIEF = 0.2  # seconds; work that is over by then gets no bar, and does not wait for Rich's import


def progress(title: str, *, line_seconds: float = 10) -> AbstractContextManager[Show]:
    last = time.monotonic()

    def show(done: float | None, words: str) -> None:
        nonlocal last
        if time.monotonic() - last >= line_seconds:
            last = time.monotonic()
            log.info("%s %s%s", title, "" if done is None else f"{done:4.0%}  ", words)

    return _late_bar(title) if sys.stderr.isatty() else nullcontext(show)


@contextmanager
def _late_bar(title: str) -> Iterator[Show]:
    shows: list[Show] = [lambda *_: None]
    with ExitStack() as stack:
        timer = Timer(BRIEF, lambda: shows.append(stack.enter_context(_bar(title))))
        timer.start()
        try:
            yield lambda done, words: shows[-1](done, words)
        finally:
            timer.cancel()
            timer.join()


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
