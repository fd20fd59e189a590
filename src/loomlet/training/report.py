"""What a run tells people: its plan at the start, and its curves and model card at the end."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from loomlet.files import replacing, write_text
from loomlet.messages import duration, log
from loomlet.runtime.choice import Choice
from loomlet.tasks import Scores
from loomlet.tasks.translate import TranslationTask

from .auto import workload
from .state import State


def introduce(state: State, task: TranslationTask, blank_pairs: int, choice: Choice) -> None:
    recipe, model, train, valid, bundle = state.recipe, state.recipe.model, task.train, task.valid, task.bundle
    log.info(f"Data: {train.count:,} training pairs, {valid.count:,} for validation.")
    empty, long = blank_pairs + train.empty + valid.empty, train.too_long + valid.too_long
    if empty or long:
        log.warning(f"Skipped pairs: {empty:,} with an empty side, {long:,} longer than {recipe.longest} tokens.")
    log.info(
        f"Model ({recipe.preset}): {model.layers}+{model.decoder_layers} blocks, width {model.width}, "
        f"{len(bundle.target):,} tokens in the vocabulary, {bundle.parameters / 1e6:.1f} million parameters."
    )
    ((unit, amount),) = recipe.budget.model_dump(exclude_none=True).items()
    _, seconds = workload(recipe, len(bundle.target), train.count, train.target_tokens, choice.speed)
    estimate = "" if unit == "minutes" else f", about {duration(seconds)}"
    device, precision, threads = (choice.reasons[key][0] for key in ("device", "precision", "threads"))
    log.info(f"Budget: {_counted(amount, unit)}{estimate}, on {device} ({precision}, {_counted(threads, 'threads')}).")
    if state.step:
        log.info(f"Going on from step {state.step:,}.")


def _counted(number: Any, things: str) -> str:
    return f"{number:,.10g} {things[:-1] if number == 1 else things}"


def draw_curves(path: Path, history: list[dict[str, Any]]) -> None:
    def series(key: str) -> tuple[list[int], list[float]]:
        return [line["step"] for line in history if key in line], [line[key] for line in history if key in line]

    figure = Figure(figsize=(7, 5))
    losses, rates = figure.subplots(2, sharex=True, height_ratios=[3, 1], gridspec_kw={"top": 0.96, "right": 0.96})
    losses.plot(*series("loss"), label="training (with smoothing and dropout)", linewidth=1)
    losses.plot(*series("valid_loss"), label="validation", marker="o", markersize=3)
    losses.set(ylabel="loss a token")
    losses.legend(loc="upper right")
    rates.plot(*series("learning_rate"), color="grey")
    rates.set(xlabel="step", ylabel="learning rate")
    with replacing(path) as draft:
        figure.savefig(draft, format="png")


def write_card(path: Path, state: State, parameters: int, pairs: int, valid: Scores) -> None:
    """The card may be shared, so it names no file and quotes no text of the user's."""
    model = state.recipe.model
    write_text(path, f"""\
# A Loomlet translator

A Transformer of {model.layers} encoder and {model.decoder_layers} decoder blocks, width {model.width}, \
with {parameters:,} parameters.
It was trained on {pairs:,} sentence pairs for {state.step:,} steps ({duration(state.loop_seconds)}), \
and these are the weights of step {state.best_step:,}.

```sh
loomlet translate THIS_FOLDER text.txt
```

| Validation pairs | BLEU | chrF | Loss |
|---|---|---|---|
| {valid["examples"]:,} | {valid["bleu"]:.1f} | {valid["chrf"]:.1f} | {valid["loss"]:.3f} |

BLEU's signature is `{valid["signature"]}`. These pairs helped to choose the weights, and text unlike the
training data will score lower.

![Loss and learning rate](curves.png)

`recipe.yaml` has every setting. `checkpoint/` serves only `loomlet resume`, and can be left out of a copy.
""")  # fmt: skip
