"""Time and memory of `train`, `translate`, `predict` and `embed`, on an input and on ten times as much.

    python benchmarks/scaling.py MULTI30K TRANSLATOR

Each figure is the whole command's. The time of a run on a hundred lines is given too, as the part that does not grow.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import measured, multi30k_folder, read_lines, run

ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SHAPE = "model.width=128 model.layers=3 model.decoder_layers=2 model.ffn_width=256 tokenizer.vocab_size=4000"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=multi30k_folder)
    parser.add_argument("translator", type=Path)
    args = parser.parse_args()
    for model in args.translator, ENCODER:  # so that their weights are prepared beforehand
        run(sys.executable, "-c", f"import loomlet; loomlet.load({str(model)!r})", threads=2)
    german, english = (read_lines(args.data / f"train.{language}.gz") for language in ("de", "en"))
    shape = [f"--set={setting}" for setting in SHAPE.split()]
    commands = {  # the usual number of lines, and the words after the command's name
        "train": (15_000, ["translate", "de.txt", "en.txt", "--epochs", "1", *shape, "--out", "model"]),
        "translate": (10_000, [args.translator.resolve(), "de.txt", "--out", "out.txt"]),
        "predict": (3000, [ENCODER, "pairs.tsv", "--out", "out.csv"]),
        "embed": (5000, [ENCODER, "en.txt", "--out", "out.npy"]),
    }
    for name, (usual, words) in commands.items():
        for size in 100, usual, 10 * usual:
            pairs = [[f"{side[i % len(side)]} {i // len(side)}" for side in (german, english)] for i in range(size)]
            with tempfile.TemporaryDirectory() as work:
                for file, lines in zip(("de.txt", "en.txt"), zip(*pairs, strict=True), strict=True):
                    Path(work, file).write_text("\n".join(lines), encoding="utf-8")
                rows = ("\t".join(text.replace("\t", " ") for text in pair) for pair in [["query", "passage"], *pairs])
                Path(work, "pairs.tsv").write_text("\n".join(rows), encoding="utf-8")
                _, seconds, peak = measured([name, *words], Path(work))
            print(f"{name}, {size:,} lines: {seconds:.1f} s, {1000 * peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
