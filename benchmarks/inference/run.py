"""Inference speed of Loomlet against CTranslate2, llama.cpp, ONNX Runtime and OpenVINO, text in and text out.

    pip install -e '.[peers]'    # this builds llama.cpp for your processor
    python benchmarks/inference/run.py DATA WORK --translator DIR --tune    # once
    python benchmarks/inference/run.py DATA WORK --translator DIR [ROW...]

Every contender gets the same weights, texts and two threads, and its time includes tokenising. Each is loaded and
warmed in its own process, and then they alternate. The files in contenders/ say how each peer is set up.
It needs Linux, and an idle machine: beside other work, engines whose threads spin run many times slower.
"""

import argparse
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for harness.py

from contenders import PEERS, contender
from harness import positive
from models import Models, made
from race import Entry, peak_bytes, race
from report import Result, report
from rows import ROWS, THREADS, Job
from tokenizers import Tokenizer
from tuning import Tuned, default_setting, fastest_setting

SMOKE_TEXTS, SMOKE_TOKENS = 3, 8


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of multi30k/, sst2/, lambada/ and wikitext2_raw/")
    parser.add_argument("work", type=Path, help="folder that keeps converted models and tuned settings")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all of\n" + "\n".join(ROWS))
    parser.add_argument("--translator", type=Path, required=True, help="a trained German to English model")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    parser.add_argument("--peers-only", action="store_true", help="leave Loomlet out")
    parser.add_argument("--tune", action="store_true", help="first find and keep each peer's fastest setting")
    parser.add_argument("--full", action="store_true", help="time every text of the slow rows")
    parser.add_argument("--smoke", action="store_true", help="check that all runs, on a few texts; keeps no setting")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    if not (args.data / "multi30k").is_dir():
        parser.error(f"{args.data} has no multi30k/")
    if not (args.translator / "model.safetensors").is_file():
        parser.error(f"{args.translator} is not a model folder")
    return args


def enter(name: str, job: Job, source: Path) -> Entry:
    """A contender in its default setting, with the model converted to its format."""
    folder = source
    if convert := getattr(contender(name), "convert", None):
        folder = made(source.with_name(f"{source.name}-{name}"), partial(convert, job, source))
    return Entry(name, folder, default_setting(name, job))


def measure(name: str, args: argparse.Namespace, models: Models, tuned: Tuned) -> Result:
    row, rounds = ROWS[name], args.rounds
    source = models.folder(row.job.model)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    available = row.read(args.data, tokenizer)
    texts = available if args.full else available[: row.part]
    if args.smoke:
        row = replace(row, job=replace(row.job, tokens=row.job.tokens and min(row.job.tokens, SMOKE_TOKENS)))
        texts, rounds = texts[:SMOKE_TEXTS], 1
    job, trial = row.job, texts[: row.trial]

    ours = None if args.peers_only else enter(row.ours, job, source)
    peers, untuned = [enter(peer, job, source) for peer in row.peers if peer in args.peers], set()
    for peer in (peer for peer in peers if peer.setting):
        key = f"{name} {peer.folder.name}"
        if args.tune:
            peer.setting = fastest_setting(peer, job, trial, rounds)
            if not args.smoke:
                tuned.keep(key, peer.setting)
        elif key in tuned:
            peer.setting = tuned[key]
        else:
            untuned.add(peer.name)

    # Some engines compile a kernel for each shape that they meet, so warm up on every shape. Prompts have but one.
    warm_up = trial if job.task == "generate" else texts
    if entries := [ours, *peers] if ours else peers:
        race(entries, job, texts, warm_up, rounds)
    peak = peak_bytes(ours, job, warm_up) if ours and row.memory else None  # last, when Loomlet's caches are warm
    return Result(row, texts, len(available), tokenizer, ours, peers, untuned, peak)


def main() -> None:
    args = arguments()
    os.environ["RAYON_NUM_THREADS"] = str(THREADS)  # the tokenizer's
    args.work.mkdir(parents=True, exist_ok=True)
    models, tuned = Models(args.data, args.work.resolve(), args.translator), Tuned(args.work / "tuned.json")
    results = []
    try:
        for name in args.rows or ROWS:
            print(f"{name}...", file=sys.stderr)
            results.append(measure(name, args, models, tuned))
    finally:  # a failure or an interrupt does not lose the finished rows
        print(report(results))


if __name__ == "__main__":
    main()
