"""What a careful user would write around any engine: tokenising, and batching by length over parallel workers."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from job import Job
from tokenizers import Tokenizer

from . import Options, Run

Forward = Callable[[list[list[int]]], np.ndarray]  # a batch's token ids -> logits [B, 2], or states [B, length, width]

BERT_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def copy_tokenizers(source: Path, out: Path) -> None:
    for file in source.glob("*tokenizer.json"):
        shutil.copyfile(file, out / file.name)


def tokenizer_in(folder: Path, name: str = "tokenizer.json") -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / name))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def encode(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]


def decode(tokenizer: Tokenizer, outputs: list[list[int]], job: Job) -> list[str]:
    lengths = set(map(len, outputs))
    assert job.tokens is None or lengths == {job.tokens}, f"wrote {lengths} tokens, not {job.tokens}"
    return tokenizer.decode_batch(outputs) if len(outputs) > 1 else [tokenizer.decode(outputs[0])]


def worker_counts(job: Job) -> list[int]:
    """The threads go all to one worker, or one to each. A lone text then gets one thread, which may be faster."""
    return sorted({1, job.threads}, reverse=not job.singly)


def batch_options(job: Job) -> Options:
    """For `encoder`."""
    return {} if job.singly else {"batch_tokens": [512, 128, 256, 1024]}


def bert_inputs(batch: list[list[int]]) -> dict[str, np.ndarray]:
    ids = np.zeros((len(batch), max(map(len, batch))), np.int64)  # BERT pads with 0
    for row, tokens in zip(ids, batch, strict=True):
        row[: len(tokens)] = tokens
    return dict(zip(BERT_INPUTS, [ids, (ids > 0).astype(np.int64), np.zeros_like(ids)], strict=True))


def encoder(folder: Path, workers: list[Forward], batch_tokens: int) -> Run:
    """Each batch goes to whichever worker is free."""
    from concurrent.futures import ThreadPoolExecutor

    tokenizer, pool, free = tokenizer_in(folder), ThreadPoolExecutor(len(workers)), SimpleQueue[Forward]()
    for worker in workers:
        free.put(worker)

    def forward(batch: list[list[int]]) -> np.ndarray:
        worker = free.get()
        try:
            return _numbers(worker(batch), batch)
        finally:
            free.put(worker)

    def run(texts: list[str]) -> list[float]:
        ids = encode(tokenizer, texts)
        order = sorted(range(len(ids)), key=lambda i: -len(ids[i]))
        batches = list(_batches([ids[i] for i in order], batch_tokens))
        each = pool.map if len(workers) > 1 and len(batches) > 1 else map
        numbers = np.empty(len(ids))
        numbers[order] = np.concatenate(list(each(forward, batches)))
        return numbers.tolist()

    return run


def _numbers(outputs: np.ndarray, batch: list[list[int]]) -> np.ndarray:
    if outputs.ndim == 2:
        return 1 / (1 + np.exp(outputs[:, 0] - outputs[:, 1]))
    sums = np.stack([states[: len(ids)].sum(0) for states, ids in zip(outputs, batch, strict=True)])
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True))[:, 0]


def published(job: Job, source: Path, **options: str) -> Any:
    """The encoder in transformers, to convert."""
    import torch
    from transformers import AutoModel, AutoModelForSequenceClassification

    class Traceable(torch.nn.Module):
        def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
            return self.model(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids)[0]

    kind, traceable = AutoModel if job.task == "embed" else AutoModelForSequenceClassification, Traceable()
    traceable.model = kind.from_pretrained(source, **options)
    return traceable.eval()


def _batches(longest_first: list[list[int]], tokens: int) -> Iterator[list[list[int]]]:
    while longest_first:
        size = max(1, tokens // len(longest_first[0]))
        yield longest_first[:size]
        longest_first = longest_first[size:]
