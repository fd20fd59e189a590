"""Running a source's rows through a model, and writing the results in the form that was asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from loomlet.data.table_formats import Row, cell_text
from loomlet.data.tables import JSON_LINES, place
from loomlet.data.text import suffix_of
from loomlet.errors import BadInput, LoomletError

from .outputs import json_lines, text_writer
from .streams import Source
from .table_writers import FORMATS, Added, table_writer

Run = Callable[[list[tuple[str, ...]]], Sequence[Any]]  # from each row's texts to its result


def write_translations(source: Source, run: Run, out: Path | None, as_json: bool) -> None:
    windows = _results(source, run, "Translating", out)
    if as_json or (out and suffix_of(out) in JSON_LINES and not source.is_table):
        _write_objects(windows, asdict, out)
    else:
        _write_rows(source, windows, {"translation": str}, lambda result: [result.text], out)


def write_predictions(source: Source, run: Run, tasks: dict[str, Added], out: Path | None, as_json: bool) -> None:
    """With several tasks, each has an object of its own in JSON, and its name before those of its columns."""
    windows, several = _results(source, run, "Predicting", out), len(tasks) > 1

    def fields(result: Any) -> dict[str, dict[str, Any]]:
        return {
            task: {key: getattr(result[task] if several else result, key) for key in keys}
            for task, keys in tasks.items()
        }

    if as_json:
        _write_objects(windows, lambda result: fields(result) if several else fields(result).popitem()[1], out)
    else:
        columns = {f"{task}_" * several + key: kind for task, keys in tasks.items() for key, kind in keys.items()}
        _write_rows(
            source, windows, columns, lambda result: [x for each in fields(result).values() for x in each.values()], out
        )


Windows = Iterator[tuple[list[Row], Sequence[Any]]]


def _results(source: Source, run: Run, title: str, out: Path | None) -> Windows:
    for rows in source.windows(title, to_screen=out is None):
        inputs = list(map(source.chosen.texts, rows))
        try:
            results = run(inputs)
        except BadInput as error:
            line = rows[inputs.index(error.texts)].line
            raise LoomletError(f"{place(source.chosen.table.path, line)}: {error}") from None
        yield rows, results


def _write_objects(windows: Windows, fields: Callable[[Any], dict[str, Any]], out: Path | None) -> None:
    with text_writer(out) as write:
        for _, results in windows:
            write(json_lines(map(fields, results)))


def _write_rows(
    source: Source, windows: Windows, columns: Added, values: Callable[[Any], list[Any]], out: Path | None
) -> None:
    """As a table if either file is one, and else as a line for each line."""
    if source.is_table or (out and suffix_of(out) in FORMATS):
        with table_writer(out, source.chosen.table, columns) as write_table:
            for rows, results in windows:
                write_table(rows, list(map(values, results)))
        return
    with text_writer(out) as write:
        for _, results in windows:
            lines = ("\t".join(map(cell_text, values(result))) for result in results)
            write("".join(" ".join(line.splitlines()) + "\n" for line in lines))
