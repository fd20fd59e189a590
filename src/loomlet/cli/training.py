"""`demo`, `train` and `resume`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loomlet.messages import log

from . import STARTED, show
from .options import (
    Choice,
    Device,
    Documents,
    Epochs,
    Header,
    Json,
    Label,
    Minutes,
    Precision,
    Sheet,
    Source,
    Steps,
    Target,
    Text,
    Threads,
)

TASKS = "translate, classify, similarity, rank, choose, tag, answer, lm, masked-lm, elmo, word2vec, or a recipe."


def _run(folder: Path, work: Callable[[], show.Result], as_json: bool) -> None:
    from loomlet.training.team import leads

    try:
        summary = work()
    except KeyboardInterrupt:
        log.warning("Interrupted. Go on with: loomlet resume %s", folder)
        raise
    if leads():
        show.result(summary, show.summary, as_json)


def demo(
    out: Annotated[Path | None, Option(help="Keep the model in this folder.")] = None,
    minutes: Annotated[float, Option(help="How long to train.")] = 0.75,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Train a small translator on made-up sentences, in about a minute."""
    from loomlet.api.demo import demo

    show.result(demo(out, minutes, device, precision, threads), show.scores, json)


def train(
    task: Annotated[str, Argument(help=TASKS)],
    out: Annotated[Path, Option(help="A new or empty folder for the model.")],
    data: Annotated[list[Path] | None, Argument(help="Tables or text files; or two line-aligned files.")] = None,
    valid: Annotated[list[Path] | None, Option(help="Validation data; twice for two files.")] = None,
    from_: Annotated[str | None, Option("--from", metavar="MODEL", help="The model to fine-tune or adapt.")] = None,
    name: Annotated[str | None, Option("--task", help="A name for the head; that of an old one continues it.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="A model and its settings, such as gpt2.")] = None,
    minutes: Minutes = None, epochs: Epochs = None, steps: Steps = None,
    seed: Annotated[int | None, Option(help="For the first weights, the order of the data, and dropout.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any recipe key.")] = None,
    text: Text = None, label: Label = None, choice: Choice = None, documents: Documents = None,
    source: Source = None, target: Target = None, header: Header = None, sheet: Sheet = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Train a model."""
    from loomlet.api.training import as_settings, start_training
    from loomlet.config.hardware import hardware_of
    from loomlet.config.schema import merge
    from loomlet.training.settings import parse_assignments

    options = as_settings(
        from_=from_, preset=preset, minutes=minutes, epochs=epochs, steps=steps, seed=seed, text=text or None,
        label=label, choice=choice or None, source=source, target=target, header=header, sheet=sheet,
        documents=documents, name=name,
    )  # fmt: skip
    changes, hardware = merge(parse_assignments(assignments or []), options), hardware_of(device, precision, threads)
    _run(out, lambda: start_training(task, data or None, valid or None, changes, out, hardware, STARTED), json)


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
    _run(folder, lambda: resume_training(folder, budget, hardware, STARTED), json)
