"""Timing contenders in turn, each in a process of its own so that their thread pools cannot spin against each other."""

import multiprocessing
import os
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import through
from contenders import Outputs, Run, Setting, contender
from job import Job

PAUSE = 0.25  # seconds before each turn, for the last contender's threads to fall asleep
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

_run: Run  # in a worker: its loaded model


@dataclass
class Entry:
    """A contender in one setting, and how it fared."""

    name: str
    folder: Path
    setting: Setting
    seconds: list[float] = field(default_factory=list)  # for each round; in training, for a token
    outputs: Outputs = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def race(entries: list[Entry], job: Job, texts: list[str], warm_up: list[str], rounds: int) -> None:
    """Load and warm every entry, then time them all in each round. They take turns to go first."""
    with ExitStack() as stack:
        turns = [(entry, stack.enter_context(_worker())) for entry in entries]
        for _, worker in turns:
            stack.callback(_stop, worker)
        for loading in [worker.submit(_load, entry, job) for entry, worker in turns]:
            loading.result()
        for _, worker in turns if warm_up else ():
            worker.submit(_time, job, warm_up).result()
        for _ in range(rounds):
            for entry, worker in turns:
                time.sleep(PAUSE)
                seconds, entry.outputs = worker.submit(_time, job, texts).result()
                entry.seconds.append(seconds)
            turns.append(turns.pop(0))


def peak_bytes(entry: Entry, job: Job, texts: list[str]) -> int:
    """Resident memory at its highest, in a new process that loads the model and does the job once."""
    with _worker() as worker:
        worker.submit(_load, entry, job).result()
        worker.submit(_time, job, texts).result()
        return worker.submit(_high_water).result()


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _stop(worker: ProcessPoolExecutor) -> None:
    """An engine is not waited for: one that hangs as it exits would stop the whole table."""
    worker.submit(through.stop_servers).result()
    worker.kill_workers()


def _load(entry: Entry, job: Job) -> None:
    global _run
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: job.threads])
    os.environ["RAYON_NUM_THREADS"] = str(job.threads)  # the tokenizer's
    os.environ |= AVX2 if job.avx2 else {}
    load = contender(entry.name).load if job.via == "python" else partial(getattr(through, job.via), entry.name)
    _run = load(job, entry.folder, **entry.setting)


def _time(job: Job, texts: list[str]) -> tuple[float, Outputs]:
    calls = [[text] for text in texts] if job.singly else [texts]
    start = time.perf_counter()
    outputs = [output for call in calls for output in _run(call)]
    seconds = time.perf_counter() - start
    assert len(outputs) == len(texts), f"{len(outputs)} outputs for {len(texts)} texts"
    return 1 / outputs[0] if job.task == "train" else seconds, outputs


def _high_water() -> int:
    """Linux only. `getrusage` would not do: a new process inherits its parent's peak."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
