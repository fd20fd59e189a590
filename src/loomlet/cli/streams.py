"""Lines in and translations out, in bounded memory."""

import csv
import gzip
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from queue import Empty, Queue
from typing import TextIO

from loomlet.data.text import read_lines, stream_lines
from loomlet.errors import LoomletError
from loomlet.files import replacing
from loomlet.progress import progress
from loomlet.tasks.translating import Translation

Write = Callable[[list[str], list[Translation]], None]


def arriving_lines(file: Path | None, most: int, quiet: bool) -> Iterator[list[str]]:
    """Lists of up to `most` lines. A list ends early when input pauses, so that a typed line gets its answer."""
    # A reader of our own: the interpreter cannot exit while a thread waits inside `sys.stdin`.
    lines = read_lines(file) if file else stream_lines(os.fdopen(os.dup(0), "rb"), "standard input")
    queue: Queue[str | Exception | None] = Queue(2 * most)
    patience = None if file and file.is_file() else 0.01

    def read() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    threading.Thread(target=read, daemon=True).start()
    with ExitStack() as stack:
        show = None if quiet and sys.stdout.isatty() else stack.enter_context(progress("Translating"))
        ready, count, ended = list[str](), 0, False
        while not ended:
            try:
                item = queue.get(timeout=patience if ready else None)
                if isinstance(item, Exception):
                    raise item
                ended = item is None
                ready += [] if item is None else [item]
                if not ended and len(ready) < most:
                    continue
            except Empty:
                pass
            yield ready
            ready, count = [], count + len(ready)
            if show:
                show(None, f"{count:,} lines")


@contextmanager
def translation_writer(out: Path | None, source: Path | None, as_json: bool) -> Iterator[Write]:
    """Write to standard output, or to a file that appears only once it is whole."""
    if out is None:
        yield _writer(sys.stdout, ".jsonl" if as_json else "")
        return
    if out.is_file() and os.path.samestat(out.stat(), source.stat() if source else os.fstat(0)):
        raise LoomletError(f"{out} is the input. Give --out another name.")
    if out.is_dir() or not out.parent.is_dir():
        raise LoomletError(f"Cannot write to {out}: give --out a file's name, in a folder that exists.")
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".parquet"):
        raise LoomletError(f"Translations cannot be written as {suffix}. Use .csv, .tsv, .jsonl or .txt.")
    opener = gzip.open if out.suffix.lower() == ".gz" else open
    encoding = "utf-8-sig" if suffix == ".csv" and not as_json else "utf-8"  # Excel needs the mark
    with ExitStack() as stack:
        # A device or a pipe is written to, and never replaced.
        path = out if out.exists() and not out.is_file() else stack.enter_context(replacing(out.resolve()))
        file = stack.enter_context(opener(path, "wt", encoding=encoding, newline=""))
        yield _writer(file, ".jsonl" if as_json else suffix)


def _writer(file: TextIO, suffix: str) -> Write:
    table = csv.writer(file, "excel-tab" if suffix == ".tsv" else "excel") if suffix in (".csv", ".tsv") else None
    if table:
        table.writerow(["source", "translation"])

    def write(lines: list[str], translations: list[Translation]) -> None:
        for line, translation in zip(lines, translations, strict=True):
            if table:
                table.writerow([_no_formula(line), _no_formula(translation.text)])
            elif suffix in (".jsonl", ".json"):
                file.write(json.dumps(asdict(translation), ensure_ascii=False) + "\n")
            else:
                file.write(translation.text + "\n")
        file.flush()

    return write


def _no_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
