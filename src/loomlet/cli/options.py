"""The arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Any

import click
from click import Argument, IntRange, Option

PATH = click.Path(readable=False, path_type=Path)  # whatever opens it says what is wrong


def repeated(*names: str, **settings: Any) -> Option:
    """An option that may be given several times. Like any other, it is None if it was not given."""
    return Option(names, multiple=True, callback=lambda context, option, values: values or None, **settings)


def _tell_tokenizers(_context: object, _option: object, threads: int | None) -> int | None:
    """They have a pool of their own, which is sized once for the whole process."""
    if threads:
        os.environ["RAYON_NUM_THREADS"] = str(threads)
    return threads


MODEL = Argument(["model"], help="A folder that `train` wrote, a Hugging Face folder, or a name on the hub.")
OUT = Option(["--out"], type=PATH, help="Write here: text, .csv, .tsv, .jsonl, .xlsx or .parquet.")
JSON = Option(["--json"], is_flag=True, help="Print the result as JSON.")
HARDWARE = (
    Option(["--device"], metavar="auto|cpu|cuda|mps", help="Where to compute."),
    Option(["--precision"], metavar="auto|int8|int16|bf16|fp32", help="Of the matrix products."),
    Option(
        ["--threads"],
        type=int,
        callback=_tell_tokenizers,
        help="By default, one for each core that this process may use.",
    ),
)
BUDGET = (
    Option(["--minutes"], type=float, help="The wall time of the whole command."),
    Option(["--epochs"], type=int, help="Passes over the data, from the start of the run."),
    Option(["--steps"], type=int, help="Updates, from the start of the run."),
)
SEARCH = (
    Option(["--beam"], type=IntRange(1, 64), help="The width of the search; 1 is greedy. By default 4."),
    repeated("--glossary", type=PATH, help="A table of terms, and the translations that they must get; or several."),
)
TABLE = (
    Option(["--header/--no-header"], default=None, help="Whether a table's first row names its columns."),
    Option(["--sheet"], help="Which sheet of a workbook."),
)
TEXT = repeated("--text", metavar="COLUMN", help="The text's column, by name or number; twice for a pair.")
CHOICE = repeated("--choice", metavar="COLUMN", help="A column of choices; once for each.")
EXAMPLES = (
    TEXT,
    Option(["--label"], metavar="COLUMN", help="The column of labels, scores or answers."),
    CHOICE,
    Option(["--source"], metavar="COLUMN", help="A table's source column, by name or number."),
    Option(["--target"], metavar="COLUMN", help="A table's target column."),
    *TABLE,
    Option(["--documents"], metavar="file|paragraph|line", help="What one document is."),
)
ABSTAIN = Option(
    ["--abstain"], type=float, metavar="MARGIN", help="Give no answer where that beats the best by this much; try 0."
)
