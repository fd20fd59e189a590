"""Loomlet through its Python API, with its default settings."""

from functools import partial
from pathlib import Path

from rows import BEAM, THREADS, TOP_K, Job

from . import Options, Run


def options(job: Job) -> Options:
    return {}


def load(job: Job, folder: Path) -> Run:
    import loomlet

    model = loomlet.load(folder, device="cpu", threads=THREADS)
    length = {"min_tokens": job.tokens, "max_tokens": job.tokens} if job.tokens else {}
    if job.task == "translate":
        return partial(model.translate, beam=BEAM, **length)
    if job.task == "generate":
        choice = {"temperature": 1, "top_k": TOP_K, "seed": 0} if job.sample else {"temperature": 0}
        return partial(model.generate, **length, **choice)
    return lambda texts: [second_label(each.prediction, each.confidence) for each in model.predict(texts)]


def second_label(prediction: str, confidence: float) -> float:
    return {"LABEL_0": 1 - confidence, "LABEL_1": confidence}[prediction]
