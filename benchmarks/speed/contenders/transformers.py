"""transformers: the shortest script that does what a command does, and training in a bare loop."""

import csv
import time
from itertools import islice
from pathlib import Path

import torch
import transformers  # naming a model's class starts sooner than `pipeline` or an auto class
from job import PIECES, TOP_K, Job

from . import Options, Run


def options(job: Job) -> Options:
    return {}


def load(job: Job, folder: Path) -> Run:
    if job.task == "train":
        return _fine_tuning(job, folder) if job.model == "classify" else _masked(job)
    kind = transformers.GPT2LMHeadModel if job.task == "generate" else transformers.BertForSequenceClassification
    tokenizer, model = transformers.PreTrainedTokenizerFast.from_pretrained(folder), kind.from_pretrained(folder)

    @torch.inference_mode()
    def output(text: str) -> str | float:
        ids = tokenizer(text, return_tensors="pt").input_ids
        if job.task == "predict":
            return model(ids).logits.softmax(1)[0, 1].item()
        lengths = {"min_new_tokens": job.tokens, "max_new_tokens": job.tokens}
        return tokenizer.decode(model.generate(ids, do_sample=job.sample, top_k=TOP_K, **lengths)[0, ids.shape[1] :])

    return lambda texts: list(map(output, texts))


def _masked(job: Job) -> Run:
    from .pytorch import timed

    layers, width, heads, length = job.shape
    config = transformers.BertConfig(
        vocab_size=PIECES, hidden_size=width, num_hidden_layers=layers, num_attention_heads=heads,
        intermediate_size=4 * width, max_position_embeddings=length, hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
    )  # fmt: skip
    model = transformers.BertForPreTraining(config)

    def loss(windows: torch.Tensor) -> torch.Tensor:
        ids = windows[:, 1:]
        labels = ids.where(torch.rand(ids.shape) < 0.15, -100)
        return model(ids, labels=labels, next_sentence_label=windows[:, 0] % 2).loss

    return timed(job, model, loss)


def _fine_tuning(job: Job, data: Path) -> Run:
    from tuning_race import Peer, table

    rows = table(data / "mrpc/train.tsv.gz", delimiter="\t", quoting=csv.QUOTE_NONE)
    peer = Peer("google-bert/bert-base-uncased", [((a, b), int(label)) for label, _, _, a, b in rows])
    peer.step(next(batches := peer.batches()), 2e-5)

    def speed(_: list[str]) -> list[float]:
        ready, started = list(islice(batches, job.steps)), time.perf_counter()
        return [sum(peer.step(batch, 2e-5) for batch in ready) / (time.perf_counter() - started)]

    return speed
