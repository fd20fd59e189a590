"""The `loomlet` command, started afresh for each result, offline."""

import json
import os
import sys
from pathlib import Path

from harness import run
from rows import THREADS, Job

from . import Options, Run
from .loomlet import second_label


def options(job: Job) -> Options:
    return {}


def load(job: Job, folder: Path) -> Run:
    os.environ["HF_HUB_OFFLINE"] = "1"

    def loomlet(*arguments: str | Path) -> str:
        return run(sys.executable, "-m", "loomlet", *arguments, threads=THREADS).stdout

    def generate(texts: list[str]) -> list[str]:
        flags = "--max-tokens", str(job.tokens), "--temperature", "0", "--threads", str(THREADS)
        return [loomlet("generate", folder, *texts, *flags).removesuffix("\n").removeprefix(texts[0])]

    def predict(texts: list[str]) -> list[float]:
        file = folder.with_name("input.txt")
        file.write_text("\n".join(texts), encoding="utf-8")
        answers = map(json.loads, loomlet("predict", folder, file, "--json", "--threads", str(THREADS)).splitlines())
        return [second_label(answer["prediction"], answer["confidence"]) for answer in answers]

    return {"generate": generate, "predict": predict, "help": lambda flags: [loomlet(*flags)]}[job.task]
