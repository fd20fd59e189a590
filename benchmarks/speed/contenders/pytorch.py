"""Training in plain PyTorch: a bare loop on ready batches of random tokens, with no padding and no dropout.

The GPT is compiled. The recurrent models use PyTorch's own LSTM, which is fused already.
"""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from job import PIECES, STEP_TOKENS, Job
from plain_gpt import Peer, PlainGPT
from plain_recurrent import PlainElmo, PlainTranslator

from . import Options, Run


def options(job: Job) -> Options:
    return {}


def load(job: Job, folder: Path) -> Run:
    if job.model == "lm":
        return timed(job, model := PlainGPT(0.0, *job.shape), torch.compile(model))
    return timed(job, model := {"elmo": PlainElmo, "lstm": PlainTranslator}[job.model](job.shape[1]), model)


def timed(job: Job, model: torch.nn.Module, loss: Callable[[torch.Tensor], torch.Tensor]) -> Run:
    torch.set_num_threads(job.threads)
    peer, length = Peer(model, loss), job.shape[3]
    batches = torch.randint(PIECES, (job.steps, STEP_TOKENS // length, length + 1))
    peer.step(batches[0])

    def speed(_: list[str]) -> list[float]:
        started = time.perf_counter()
        for windows in batches:
            peer.step(windows)
        return [batches[..., 1:].numel() / (time.perf_counter() - started)]

    return speed
