"""What a run tells people: its budget at the start, and its curves at the end."""

import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from loomlet.files import replacing, write_text
from loomlet.messages import duration, log
from loomlet.runtime.choice import Choice

from .recipe_text import to_yaml
from .state import State


def introduce(state: State, seconds: float, choice: Choice) -> None:
    ((unit, amount),) = state.recipe.budget.given.items()
    estimate = "" if unit == "minutes" else f", about {duration(seconds)}"
    device, precision, threads = (choice.reasons[key][0] for key in ("device", "precision", "threads"))
    log.info(f"Budget: {_counted(amount, unit)}{estimate}, on {device} ({precision}, {_counted(threads, 'threads')}).")
    if state.step:
        log.info(f"Going on from step {state.step:,}.")


def _counted(number: Any, things: str) -> str:
    return f"{number:,.10g} {things[:-1] if number == 1 else things}"


def write_records(folder: Path, state: State) -> None:
    write_text(folder / "recipe.yaml", to_yaml(state.recipe))
    write_text(folder / "metrics.jsonl", "".join(json.dumps(line) + "\n" for line in state.history))


def draw_curves(path: Path, history: list[dict[str, Any]]) -> None:
    def series(key: str) -> tuple[list[int], list[float]]:
        return [line["step"] for line in history if key in line], [line[key] for line in history if key in line]

    figure = Figure(figsize=(7, 5))
    losses, rates = figure.subplots(2, sharex=True, height_ratios=[3, 1], gridspec_kw={"top": 0.96, "right": 0.96})
    losses.plot(*series("loss"), label="training (with dropout and any other losses)", linewidth=1)
    losses.plot(*series("valid_loss"), label="validation", marker="o", markersize=3)
    losses.set(ylabel="loss")
    losses.legend(loc="upper right")
    rates.plot(*series("learning_rate"), color="grey")
    rates.set(xlabel="step", ylabel="learning rate")
    with replacing(path) as draft:
        figure.savefig(draft, format="png")
