"""`demo`, `train` and `resume`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from click import Argument, Command, Context, Option, command

from loomlet.errors import LoomletError
from loomlet.messages import log

from . import STARTED, show
from .options import BUDGET, EXAMPLES, HARDWARE, JSON, PATH, repeated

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


@command(params=[
    Option(["--out"], type=PATH, help="Keep the model in this folder."),
    Option(["--minutes"], default=0.75, show_default=True, help="How long to train."),
    JSON, *HARDWARE,
])  # fmt: skip
def demo(out: Path | None, minutes: float, json: bool, **hardware: Any) -> None:
    """Train a small translator on made-up sentences, in about a minute."""
    from loomlet.api.demo import demo

    show.result(demo(out, minutes, **hardware), show.scores, json)


class _Train(Command):
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        """A shell turns `--valid dev*.csv` into several words, and all but the first would be trained on."""
        pairs = [(Path(args[i + 1]), Path(word)) for i, word in enumerate(args[2:]) if args[i] == "--valid"]
        rest, data = super().parse_args(ctx, args), ctx.params["data"]
        for valid, stray in pairs:
            if stray in data[1:] or (stray in data and _seems_held_out(stray, valid, data[-1])):
                raise LoomletError(
                    f"Is {stray} for validation or training? Put --valid before it, or put the training files first."
                )
        return rest


def _seems_held_out(path: Path, valid: Path, train: Path) -> bool:
    beside_valid = path.parent == valid.parent != train.parent and "train" not in path.name.lower()
    return beside_valid or (_sounds_held_out(path) and not _sounds_held_out(train))


def _sounds_held_out(path: Path) -> bool:
    words = re.findall("[a-z]+", f"{path.parent.name} {path.name}".lower())
    return not {"dev", "val", "valid", "validation", "test"}.isdisjoint(words)


@command(cls=_Train, params=[
    Argument(["task"], help=TASKS),
    Argument(["data"], type=PATH, nargs=-1, help="Tables or text files; or two line-aligned files."),
    Option(["--out"], type=PATH, required=True, help="A new or empty folder for the model."),
    repeated("--valid", type=PATH, help="Validation data; twice for two files."),
    Option(["--from", "from_"], metavar="MODEL", help="The model to fine-tune or adapt."),
    Option(["--task", "name"], metavar="NAME", help="A name for the head; that of an old one continues it."),
    Option(["--preset"], metavar="NAME", help="A model and its settings, such as gpt2."),
    *BUDGET,
    Option(["--seed"], type=int, help="For the first weights, the order of the data, and dropout."),
    repeated("--set", "assignments", metavar="KEY=VALUE", help="Any recipe key."),
    *EXAMPLES, JSON, *HARDWARE,
])  # fmt: skip
def train(
    task: str, data: Sequence[Path], out: Path, valid: Sequence[Path] | None, assignments: Sequence[str] | None,
    json: bool, device: str | None, precision: str | None, threads: int | None, **options: Any,
) -> None:  # fmt: skip
    """Train a model."""
    from loomlet.api.training import as_settings, start_training
    from loomlet.config.hardware import hardware_of
    from loomlet.training.settings import overlay, parse_assignments

    changes = overlay(parse_assignments(assignments or ()), as_settings(**options))
    hardware = hardware_of(device, precision, threads)
    _run(out, lambda: start_training(task, data or None, valid, changes, out, hardware, STARTED), json)


@command(params=[Argument(["folder"], type=PATH, help="The run's --out folder."), *BUDGET, JSON, *HARDWARE])
def resume(
    folder: Path, minutes: float | None, epochs: int | None, steps: int | None, json: bool, **hardware: Any
) -> None:
    """Go on with a run, for the rest of its budget or with a new one."""
    from loomlet.api.training import resume_training
    from loomlet.config.recipe import Budget
    from loomlet.config.schema import given

    budget = Budget.checked({"minutes": minutes, "epochs": epochs, "steps": steps})
    _run(folder, lambda: resume_training(folder, budget, given(hardware), STARTED), json)
