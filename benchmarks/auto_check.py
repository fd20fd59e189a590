"""The `auto` preset beside hand-picked settings, for the same wall time, by validation BLEU.

    python benchmarks/auto_check.py [--minutes N] [--threads N] [--at-once N] DATA... [--valid FILE]...

Whatever it does not know goes on to `loomlet train translate`.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
    parser.add_argument("--minutes", default="1")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=2, help="runs side by side, each on its own cores")
    args, data = parser.parse_known_args()

    def score(name: str) -> str:
        command = [sys.executable, "-m", "loomlet", "train", "translate", *data, "--minutes", args.minutes, "--json"]
        command += [f"--set={setting}" for setting in RIVALS[name].split()]
        with tempfile.TemporaryDirectory() as folder:
            result = json.loads(run(*command, "--out", Path(folder, "m"), threads=args.threads).stdout)
        valid = result["valid"]
        return f"{name:<18} BLEU {valid['bleu']:5.1f} on {valid['examples']:,} pairs, {result['epochs']:.1f} epochs"

    with ThreadPoolExecutor(args.at_once) as pool:
        for line in pool.map(score, RIVALS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
