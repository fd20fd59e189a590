"""Loomlet's speed beside its peers', through Python, the command and HTTP. It makes the table in docs/benchmarks.md.

    pip install -e '.[peers,server]'    # this builds llama.cpp for your processor
    python benchmarks/speed/run.py DATA WORK --translator DIR --write [ROW...]

Every contender gets the same weights, texts and cores, and its time includes tokenising. Each is loaded and warmed in
its own process, and then they alternate. The files in contenders/ say how each peer is set up. Its fastest setting
is found the first time, and kept in WORK with the converted models and each row's latest result.
It needs Linux, and an idle machine: beside other work, engines whose threads spin run many times slower.
"""

import argparse
import compileall
import sys
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for harness.py

from contenders import PEERS, contender
from contenders.shared import tokenizer_in
from harness import positive
from job import Job
from models import Models, made
from race import Entry, peak_bytes, race
from report import Result, details, line, write_table
from rows import ROWS
from tokenizers import Tokenizer
from tuning import Kept, default_setting, fastest_setting

import loomlet
from loomlet.machine import processor


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of the sets that texts.py names")
    parser.add_argument("work", type=Path, help="folder that keeps converted models and tuned settings")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all of\n" + "\n".join(ROWS))
    parser.add_argument("--translator", type=Path, required=True, help="a trained German to English model")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    parser.add_argument("--write", action="store_true", help="put the results in docs/benchmarks.md")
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


def texts_of(name: str, models: Models) -> tuple[Tokenizer, list[str]]:
    tokenizer = tokenizer_in(models.folder(ROWS[name].job.model))
    return tokenizer, ROWS[name].read(models.data, tokenizer)[: ROWS[name].count]


def tuned(peer: str, name: str, models: Models, settings: Kept) -> Entry:
    row = ROWS[name]
    entry = enter(peer, row.job, models.folder(row.job.model))
    if entry.setting and row.like:
        entry.setting = tuned(peer, row.like, models, settings).setting
    elif entry.setting:
        if (key := f"{name} {entry.folder.name}") not in settings:
            settings.keep(key, fastest_setting(entry, row.job, texts_of(name, models)[1][: row.trial]))
        entry.setting = settings[key]
    return entry


def measure(name: str, args: argparse.Namespace, models: Models, settings: Kept) -> Result:
    row, job = ROWS[name], ROWS[name].job
    names = ["loomlet", *(peer for peer in row.peers if peer in args.peers)]
    if job.task == "train":
        race(entries := [Entry(each, models.data, {}) for each in names], job, [""], [], args.rounds)
        return Result(row, entries)
    entries, (tokenizer, texts) = [tuned(each, name, models, settings) for each in names], texts_of(name, models)
    # Some engines compile a kernel for each shape that they meet, so warm up on every shape. Prompts have but one.
    warm_up = texts[: row.trial] if job.task == "generate" or job.via == "command" else texts
    race(entries, job, texts, warm_up, args.rounds)
    return Result(row, entries, texts, tokenizer, peak_bytes(entries[0], job, warm_up) if row.memory else None)


def main() -> None:
    args = arguments()
    compileall.compile_dir(Path(loomlet.__file__).parent, quiet=1)  # as pip has done for the peers
    args.work.mkdir(parents=True, exist_ok=True)
    models = Models(args.data.resolve(), args.work.resolve(), args.translator)
    settings, lines = Kept(args.work / "tuned.json"), Kept(args.work / "results.json")
    for name in args.rows or [name for name, row in ROWS.items() if processor().avx512 or not row.job.avx2]:
        result = measure(name, args, models, settings)
        print(name, line(result), *details(result), sep="\n  ", flush=True)
        lines.keep(name, line(result))
    if args.write:
        write_table([lines[name] for name in ROWS if name in lines])


if __name__ == "__main__":
    main()
