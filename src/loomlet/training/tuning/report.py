"""What a fine-tuning run leaves for people: a model card, a report, and a picture of each classifier's confusions."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from loomlet.config.heads import StackConfig
from loomlet.files import replacing, write_text
from loomlet.messages import duration, inert
from loomlet.tasks import Scores

from ..inheriting import origin_of
from ..state import State

PRIVATE = "mistakes", "outcomes"  # keys of a task's scores that serve only the run
MOST_DRAWN = 100  # classes


def write_card(
    path: Path, config: StackConfig, state: State, counts: dict[str, int], scores: dict[str, Scores]
) -> None:
    """The card may be shared, so it names no file and quotes no text of the user's."""
    model, origin = config.model, origin_of(getattr(state.recipe, "backbone", None))
    rows = (
        (name, config.heads[name].kind, counts[name], each["examples"], _figures(each)) for name, each in scores.items()
    )
    lines = [
        "# A fine-tuned Loomlet model",
        f"A model of width {model.width}, fine-tuned from {origin} for {state.step:,} "
        f"steps ({duration(state.loop_seconds)}). These are the weights of step {state.best_step:,}.",
        "```sh\nloomlet predict THIS_FOLDER < text.txt\n```",
        _table(["Task", "Kind", "Trained on", "Validated on", "Scores"], rows),
        "The validation data helped to choose the weights, and text unlike the training data will score lower.",
        "![Loss and learning rate](curves.png)",
        "`recipe.yaml` has every setting. `report.md` quotes validation examples, and `checkpoint/` serves only "
        "`loomlet resume`: both can be left out of a copy.",
    ]
    write_text(path, "\n\n".join(lines) + "\n")


def write_report(folder: Path, config: StackConfig, scores: dict[str, Scores]) -> None:
    lines = ["# Validation report"]
    for name, each in scores.items():
        lines += [f"## {_cell(name)}", f"On {each['examples']:,} examples: {_figures(each)}.", *_classes(each)]
        if outcomes := each.get("outcomes"):
            picture = "confusion.png" if len(config.heads) == 1 else f"confusion-{name}.png"
            _draw_confusions(folder / picture, outcomes)
            lines.append(f"![Confusion matrix]({picture})")
        if mistakes := each.get("mistakes"):
            lines.append(
                "The worst mistakes, the most confident first. Check them: often it is the label that is wrong."
            )
            lines.append(_table(["Input", "Label", "Prediction", "Confidence"], (case.values() for case in mistakes)))
    write_text(folder / "report.md", "\n\n".join(lines) + "\n")


def _classes(scores: Scores) -> Iterator[str]:
    if baseline := scores.get("baseline"):
        yield f"Always saying {_cell(baseline['label'])}, the commonest label, would score: {_figures(baseline)}."
    if classes := scores.get("per_class"):
        keys = "precision", "recall", "f1", "examples"
        yield _table(
            ["Class", "Precision", "Recall", "F1", "Examples"],
            ([name, *map(row.get, keys)] for name, row in classes.items()),
        )


def _figures(scores: Scores) -> str:
    return ", ".join(f"{key} {x:.2f}" for key, x in scores.items() if isinstance(x, float) and key not in PRIVATE)


def _table(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    lines = [header, ["---"] * len(header), *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: Any) -> str:
    """Text that Markdown shows as it is."""
    if isinstance(value, list):
        return " ‖ ".join(map(_cell, value))
    if isinstance(value, dict):  # a span
        return _cell(value["text"] + (f" ({value['label']})" if "label" in value else ""))
    text = f"{value:.2f}" if isinstance(value, float) else " ".join(str("" if value is None else value).split())
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", inert(text if len(text) <= 400 else f"{text[:400]}…"))


def _draw_confusions(path: Path, outcomes: list[tuple[str, str]]) -> None:
    counts = Counter(outcomes)
    names = sorted(name for name, _ in Counter(str(x) for pair in outcomes for x in pair).most_common(MOST_DRAWN))
    matrix = np.array([[counts[label, given] for given in names] for label in names])
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    side = 4 + min(0.4 * len(names), 3 + 0.11 * len(names))
    figure = Figure(figsize=(side, side), layout="constrained")
    axes, font = figure.subplots(), dict[str, Any](fontsize=10 if len(names) <= 20 else 6, parse_math=False)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), [inert(name[:30]) for name in names], rotation=90, **font)
    axes.set_yticks(range(len(names)), [inert(name[:30]) for name in names], **font)
    axes.set(xlabel="prediction", ylabel="label")
    for row, column in zip(*matrix.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, matrix[row, column], ha="center", va="center", color=colour, in_layout=False, **font)
    with replacing(path) as draft, warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(draft, format="png")
