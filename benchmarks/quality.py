"""Translation quality on Multi30k for a given time, with each command's wall time and peak memory.

    python benchmarks/quality.py DATA_FOLDER WORK_FOLDER RUN... [--test]

Tune on the validation score. `--test` adds that of test_2016_flickr; a run already in WORK_FOLDER is reused.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from harness import multi30k_folder

LOOMLET = [sys.executable, "-m", "loomlet"]
RUNS = {  # the subfolder of the data, the languages, and what follows `loomlet train`
    "1": ("", "de", "en", ["translate", "--minutes", "1"]),
    "5": ("", "de", "en", ["translate", "--minutes", "5"]),
    "30": ("", "de", "en", ["translate", "--minutes", "30"]),
    "classic": ("", "de", "en", ["multi30k-classic"]),
    "en-de": ("tok", "en", "de", ["translate", "--minutes", "45"]),
}


def files(data: Path, run: str, split: str) -> list[Path]:
    subfolder, *languages, _ = RUNS[run]
    return [next((data / subfolder).glob(f"{split}.*{language}.gz")) for language in languages]


def train(data: Path, run: str, out: Path) -> dict:
    valid = [word for path in files(data, run, "val") for word in ("--valid", path)]
    command = [*LOOMLET, "train", *RUNS[run][3], *files(data, run, "train"), *valid, "--out", out, "--json"]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6
    return json.loads(printed) | {"wall_seconds": time.monotonic() - started, "peak_gb": peak * 1.024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=multi30k_folder)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--test", action="store_true")
    args = parser.parse_args()
    for run in args.runs:
        model, record = args.work / run, args.work / f"{run}.json"
        if not record.exists():
            record.write_text(json.dumps(train(args.data, run, model)))
        result = json.loads(record.read_text())
        print(
            f"{run}: {result['wall_seconds']:.1f} s, {result['peak_gb']:.2f} GB, {result['epochs']:.1f} epochs, "
            f"{result['tokens_per_second']:,.0f} tokens/s, validation BLEU {result['valid']['bleu']:.2f} "
            f"on {result['valid']['examples']:,} pairs",
            flush=True,
        )
        if args.test:
            tokenize = ["--bleu-tokenize", "none" if RUNS[run][0] == "tok" else "13a"]
            subprocess.run(
                [*LOOMLET, "evaluate", model, *files(args.data, run, "test_2016_flickr"), *tokenize], check=True
            )


if __name__ == "__main__":
    main()
