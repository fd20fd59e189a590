"""The commands. Each parses, calls the library and shows the result; imports wait so that help is instant."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from loomlet.messages import log

from . import STARTED, show

app = Typer(
    help="Train and run your own Transformer on the machine you have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Model = Annotated[Path, Argument(help="A folder that `train` wrote.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda|mps", help="Where to compute.")]
Precision = Annotated[str | None, Option(metavar="auto|bf16|fp32", help="Of the matrix products.")]
Threads = Annotated[int | None, Option(help="By default, one for each core that this process may use.")]
Minutes = Annotated[float | None, Option(help="The wall time of the whole command.")]
Epochs = Annotated[int | None, Option(help="Passes over the data, from the start of the run.")]
Steps = Annotated[int | None, Option(help="Updates, from the start of the run.")]
Beam = Annotated[int | None, Option(min=1, max=64, help="The width of the search; 1 is greedy. By default 4.")]
Source = Annotated[str | None, Option(metavar="COLUMN", help="A table's source column, by name or number.")]
Target = Annotated[str | None, Option(metavar="COLUMN", help="A table's target column.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a table's first row names its columns.")]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook.")]


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.warning("Interrupted. Go on with: loomlet resume %s", folder)
        raise


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="Keep the model in this folder.")] = None,
    minutes: Annotated[float, Option(help="How long to train.")] = 0.75,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Train a small translator on made-up sentences, in about a minute."""
    from loomlet.api.demo import demo

    show.result(demo(out, minutes, device, precision, threads), show.scores, json)


@app.command()
def train(
    task: Annotated[str, Argument(help="`translate`, a recipe file, or `multi30k` or `multi30k-classic`.")],
    out: Annotated[Path, Option(help="A new or empty folder for the model.")],
    data: Annotated[list[Path] | None, Argument(help="Two line-aligned files, source first, or one table.")] = None,
    valid: Annotated[list[Path] | None, Option(help="Validation data; twice for two files.")] = None,
    preset: Annotated[str | None, Option(metavar="auto|classic|base|big", help="The model and its settings.")] = None,
    minutes: Minutes = None, epochs: Epochs = None, steps: Steps = None,
    seed: Annotated[int | None, Option(help="For the first weights, the order of the data, and dropout.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any recipe key.")] = None,
    source: Source = None, target: Target = None, header: Header = None, sheet: Sheet = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Train a model."""
    from loomlet.api.training import as_settings, start_training
    from loomlet.config.recipe import hardware_of
    from loomlet.config.schema import merge
    from loomlet.training.settings import parse_assignments

    options = as_settings(preset, seed, minutes, epochs, steps, source, target, header, sheet)
    changes, hardware = merge(parse_assignments(assignments or []), options), hardware_of(device, precision, threads)
    with _resumable(out):
        show.result(
            start_training(task, data or None, valid or None, changes, out, hardware, STARTED),
            show.summary,
            json,
        )


@app.command()
def resume(
    folder: Annotated[Path, Argument(help="The run's --out folder.")],
    minutes: Minutes = None, epochs: Epochs = None, steps: Steps = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Go on with a run, for the rest of its budget or with a new one."""
    from loomlet.api.training import given, resume_training
    from loomlet.config.recipe import Budget

    budget = Budget.checked({"minutes": minutes, "epochs": epochs, "steps": steps})
    hardware = given({"device": device, "precision": precision, "threads": threads})
    with _resumable(folder):
        show.result(resume_training(folder, budget, hardware, STARTED), show.summary, json)


@app.command()
def evaluate(
    model: Model,
    data: Annotated[list[Path], Argument(help="Sources and references: two line-aligned files, or one table.")],
    examples: Annotated[int, Option(min=0, help="Also show this many best and worst translations.")] = 0,
    bleu_tokenize: Annotated[str | None, Option(help="sacreBLEU's tokenizer: 13a, none, intl, char, zh...")] = None,
    beam: Beam = None, source: Source = None, target: Target = None, header: Header = None, sheet: Sheet = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Score a model with BLEU and chrF."""
    from loomlet.api.evaluation import evaluate
    from loomlet.api.loading import load

    loaded = load(model, device=device, precision=precision, threads=threads)
    scores = evaluate(loaded, data, beam=beam, examples=examples, bleu_tokenize=bleu_tokenize,
                      source=source, target=target, header=header, sheet=sheet)  # fmt: skip
    show.result(scores, show.scores, json)


@app.command()
def translate(
    model: Model,
    file: Annotated[Path | None, Argument(help="Text, a sentence a line. By default, standard input.")] = None,
    out: Annotated[Path | None, Option(help="Write here: text, or .jsonl, .csv or .tsv.")] = None,
    beam: Beam = None, json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Translate text, one line out for each line in."""
    from loomlet.api.loading import load
    from loomlet.api.translator import WINDOW

    from .streams import arriving_lines, translation_writer

    with translation_writer(out, file, json) as write:
        loaded = load(model, device=device, precision=precision, threads=threads)
        for lines in arriving_lines(file, WINDOW, quiet=out is None):
            write(lines, loaded.translations(lines, beam=beam))


@app.command()
def info(
    model: Annotated[Path | None, Argument(help="Describe this model too.")] = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Say which path, precision and threads are in use, and why."""
    from loomlet.api.info import info

    show.result(info(model, device, precision, threads), show.facts, json)
