"""Loomlet through its Python API, with its default settings. It trains through its command."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from harness import trained
from job import BEAM, PAIRS, PIECES, STEP_TOKENS, TOP_K, Job

from . import Options, Run

MORE_STEPS = 6  # times a peer's, since the command's figure includes its slow first step


def options(job: Job) -> Options:
    return {}


def options_of(job: Job) -> dict[str, Any]:
    length = {"min_tokens": job.tokens, "max_tokens": job.tokens} if job.tokens else {}
    choice = {"temperature": 1, "top_k": TOP_K, "seed": 0} if job.sample else {"temperature": 0}
    return length | {"translate": {"beam": BEAM}, "generate": choice}.get(job.task, {})


def load(job: Job, folder: Path) -> Run:
    if job.task == "train":
        return lambda _: [_training_speed(job, folder)]
    import loomlet

    run = partial(getattr(loomlet.load(folder, device="cpu", threads=job.threads), job.task), **options_of(job))
    if job.task == "predict":
        return lambda texts: [second_label(each.prediction, each.confidence) for each in run(texts)]
    return (lambda texts: run(texts)[:, 0].tolist()) if job.task == "embed" else run


def second_label(prediction: str, confidence: float, **_: object) -> float:
    return {"LABEL_0": 1 - confidence, "LABEL_1": confidence}[prediction]


def _training_speed(job: Job, data: Path) -> float:
    layers, width, heads, length = job.shape
    settings = f"model.layers={layers} model.width={width} model.dropout=0 tokenizer.vocab_size={PIECES} "
    settings += f"batch.tokens={STEP_TOKENS} optimizer.name=adamw "
    words = [job.model, data / "wikitext2/wiki.valid.tokens.gz"]
    if job.model == "classify":
        words = ["classify", data / "mrpc/train.tsv.gz", "--from", "google-bert/bert-base-uncased"]
        settings = f"batch.examples={PAIRS}"
    elif job.model == "lstm":
        words = ["translate", data / "multi30k/train.de.gz", data / "multi30k/train.en.gz", "--preset", "lstm"]
    elif job.model != "elmo":
        settings += f"model.heads={heads} model.ffn_width={4 * width} model.max_positions={length}"
    words += ["--steps", str(MORE_STEPS * job.steps), "--threads", str(job.threads)]
    words += [f"--set={setting}" for setting in settings.split()]
    with tempfile.TemporaryDirectory() as work:
        return trained(words, Path(work, "model")).summary["tokens_per_second"]
