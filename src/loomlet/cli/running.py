"""`predict` and `embed`, which stream a file through a model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from click import Argument, IntRange, Option, command

from loomlet.errors import LoomletError
from loomlet.files import check_out
from loomlet.messages import log

from . import show
from .options import ABSTAIN, CHOICE, HARDWARE, JSON, MODEL, OUT, PATH, TABLE, TEXT, repeated

if TYPE_CHECKING:
    from loomlet.api.predictor import Predictor

FILE = Argument(
    ["file"], type=PATH, required=False, help="A table, or a text on each line. By default, standard input."
)


@command(params=[
    MODEL, FILE, OUT,
    repeated("--task", metavar="NAME", help="Which head; repeat it for several."),
    Option(["--top"], type=IntRange(1), help="Also give this many likeliest labels or words."),
    ABSTAIN, TEXT, CHOICE, *TABLE, JSON, *HARDWARE,
])  # fmt: skip
def predict(
    model: str, file: Path | None, out: Path | None, task: Sequence[str] | None, top: int | None, abstain: float | None,
    text: Sequence[str] | None, choice: Sequence[str] | None, header: bool | None, sheet: str | None, json: bool,
    **hardware: Any,
) -> None:  # fmt: skip
    """Classify, score, rank, choose, tag, answer or fill in [MASK]."""
    from .outputs import check_table_out

    check_table_out(out, file, json)
    from loomlet.api.inputs import layout_of
    from loomlet.tasks.kinds import common_needs

    from .results import write_predictions
    from .streams import Source

    loaded = _predictor(model, "predict", hardware)
    heads = [loaded.predicting_head(name) for name in dict.fromkeys(task or [None])]  # type: ignore[list-item]
    names = [head.name for head in heads]

    def run(inputs: list[tuple[str, ...]]) -> Sequence[object]:
        return loaded.predict(inputs, task=names if names[1:] else names[0], top=top, abstain=abstain)

    run([])  # checks the options before any input is waited for
    source = Source.of(file, layout_of(text, None, header, sheet, choice), common_needs(heads))
    numbers, extra = ("similarity", "rank"), dict[str, type]({"alternatives": str} if top else {})
    columns: dict[str, dict[str, type]] = {
        head.name: {"prediction": float if head.config.kind in numbers else str, "confidence": float} | extra
        for head in heads
    }
    write_predictions(source, run, columns, out, json)


@command(params=[
    MODEL, FILE,
    Option(["--out"], type=PATH, required=True, help="A .npy file, for a float32 row for each text."),
    Option(["--pooling"], metavar="first|mean|max|last", help="By default, the model's own."),
    Option(["--normalise/--no-normalise"], default=None, help="To length 1. By default, as the model does."),
    TEXT, *TABLE, JSON, *HARDWARE,
])  # fmt: skip
def embed(
    model: str, file: Path | None, out: Path, pooling: str | None, normalise: bool | None, text: Sequence[str] | None,
    header: bool | None, sheet: str | None, json: bool, **hardware: Any,
) -> None:  # fmt: skip
    """Turn each text into a vector."""
    from loomlet.api.inputs import layout_of
    from loomlet.data.columns import Needs

    from .outputs import array_writer
    from .streams import Source

    check_out(out, file)
    if out.suffix.lower() != ".npy":
        raise LoomletError(f"Vectors are saved in NumPy's format. Give --out a name that ends in .npy, not {out.name}.")
    source, rows = Source.of(file, layout_of(text, None, header, sheet), Needs()), 0
    run = partial(_predictor(model, "embed", hardware).embed, pooling=pooling, normalise=normalise)
    width = run([]).shape[1]
    with array_writer(out, width) as write:
        for window in source.windows("Embedding", to_screen=False):
            write(run(map(source.chosen.texts, window)))
            rows += len(window)
    if json:
        show.result({"rows": rows, "width": width}, show.scores, json)
    else:
        log.info("Wrote %s vectors of width %s to %s.", f"{rows:,}", width, out)


def _predictor(model: str, verb: str, hardware: dict[str, Any]) -> Predictor:
    from loomlet.api.loading import load

    loaded = load(model, **hardware)
    getattr(loaded, verb)  # any other kind of model says here what it can do instead
    return cast("Predictor", loaded)
