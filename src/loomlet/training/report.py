"""What a run leaves for people to read: its curves and its model card."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from loomlet.files import replacing, write_text
from loomlet.messages import duration
from loomlet.tasks import Scores

from .state import State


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
