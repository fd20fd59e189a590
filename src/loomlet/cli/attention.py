"""The `attention` command."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import Argument, Option, command

from loomlet.errors import LoomletError
from loomlet.files import check_out, output_file
from loomlet.messages import log

from .options import HARDWARE, MODEL, PATH

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from loomlet.tasks.attention import Attention

FORMATS = ".png", ".svg", ".pdf"
INCHES_A_TOKEN = 0.19


@command(params=[
    MODEL,
    Argument(["text"], help="A sentence. A translator translates it first."),
    Option(["--out"], type=PATH, required=True, help="The picture: .png, .svg or .pdf."),
    Option(["--layer"], type=int, help="From 1. By default, the last."),
    Option(["--head"], type=int, help="From 1. By default, all of them side by side."),
    Option(["--kind"], metavar="cross|encoder|decoder", help="Of a translator."),
    *HARDWARE,
])  # fmt: skip
def attention(
    model: str, text: str, out: Path, layer: int | None, head: int | None, kind: str | None, **hardware: Any
) -> None:
    """Draw where each token looks."""
    check_out(out, None)
    if out.suffix.lower() not in FORMATS:
        raise LoomletError(f"Give --out a name that ends in {', '.join(FORMATS)}, not {out.name}.")
    from loomlet.api.loading import load

    figure = draw(load(model, **hardware).attention(text, kind), layer, head)
    with output_file(out) as file, warnings.catch_warnings(record=True) as caught:
        figure.savefig(file, format=out.suffix[1:], dpi=min(150, 4000 / figure.get_figwidth()))
    if any("Glyph" in str(each.message) for each in caught):
        log.warning("Matplotlib's font lacks some of these characters. The page of `loomlet serve` can show them.")
    log.info("Wrote %s. Each row shows where that token looks.", out)


def draw(found: Attention, layer: int | None, head: int | None) -> Figure:
    from matplotlib.figure import Figure

    maps = found.of(layer, head)
    columns = min(4, len(maps))
    rows = math.ceil(len(maps) / columns)
    size = [
        count * (0.3 + INCHES_A_TOKEN * len(x)) + 1.5 for count, x in ((columns, found.keys), (rows, found.queries))
    ]
    figure = Figure(figsize=(size[0], size[1]), layout="constrained")
    for index, weights in enumerate(maps):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_title(f"Layer {layer or len(found.weights)}, head {head or index + 1}", fontsize=9)
        lowest, leftmost = index + columns >= len(maps), index % columns == 0
        for axis, tokens, turn in (axes.xaxis, found.keys * lowest, 90), (axes.yaxis, found.queries * leftmost, 0):
            labels = [token if token.isprintable() else repr(token)[1:-1] for token in tokens]
            axis.set_ticks(range(len(labels)), labels, rotation=turn, fontsize=9, parse_math=False)
    return figure
