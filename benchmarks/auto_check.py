"""The `auto` preset beside hand-picked settings, for the same wall time, by validation BLEU.

Usage: python benchmarks/auto_check.py DATA... --valid FILE... [--minutes N] [--threads N] [--at-once N]
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from harness import run

MUON = (
    "optimizer.weight_decay=0.1 optimizer.momentum=0.95 augment.reverse=0 augment.subword_dropout=0 loss.consistency=0"
)
RIVALS = {
    "auto": "",
    "4+2 × 128, Muon": f"{MUON} model.layers=4 model.decoder_layers=2 model.width=128 model.ffn_width=512 "
    "model.dropout=0.1 optimizer.rate=0.007",
    "3+3 × 256, Muon": f"{MUON} model.layers=3 model.decoder_layers=3 model.width=256 model.ffn_width=1024 "
    "model.dropout=0.1 optimizer.rate=0.005",
    "classic": "preset=classic schedule.warmup=1000",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--valid", nargs="+", required=True)
    parser.add_argument("--minutes", default="1")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=2, help="runs side by side, each on its own cores")
    args, loomlet = parser.parse_args(), [sys.executable, "-m", "loomlet"]

    def score(name: str) -> str:
        options = [f"--valid={path}" for path in args.valid] + [f"--set={key}" for key in RIVALS[name].split()]
        with tempfile.TemporaryDirectory() as folder:
            train = "train", "translate", *args.data, "--minutes", args.minutes, "--out", folder
            run(*loomlet, *train, *options, threads=args.threads)
            scores = run(*loomlet, "evaluate", folder, *args.valid, "--json", threads=args.threads).stdout
        return f"{name:<18} BLEU {json.loads(scores)['bleu']:.1f}"

    with ThreadPoolExecutor(args.at_once) as pool:
        for line in pool.map(score, RIVALS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
