"""Accuracy on Banking77's test set for the time spent, against transformers, on an idle machine.

    python benchmarks/tuning_race.py DATA_FOLDER [--minutes N]

Loomlet's time is its whole command's. transformers gets three times as much, for training steps alone, with a schedule
that ends then, and the best of three rates counts. It runs in a bare loop with batches grouped by length, fused AdamW,
and bf16 autocast where the processor multiplies bf16. Elsewhere it runs in fp32, which is faster there.
"""

import argparse
import csv
import gzip
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from harness import evaluated, trained
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from loomlet.machine import processor

MINI = "sentence-transformers/all-MiniLM-L6-v2"
BATCH, RATES, LEAD = 32, (1e-4, 2e-4, 4e-4), 3
Row = tuple[tuple[str, ...], int]  # the texts and the label


class Peer:
    def __init__(self, name: str, rows: list[Row]) -> None:
        torch.manual_seed(0)
        self.tokenizer, classes = AutoTokenizer.from_pretrained(name), 1 + max(label for _, label in rows)
        self.model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=classes).train()
        self.optimizer, self.examples = torch.optim.AdamW(self.model.parameters(), fused=True), self.encoded(rows)

    def encoded(self, rows: list[Row]) -> list[dict]:
        return [{**self.tokenizer(*texts), "labels": label} for texts, label in rows]

    def batches(self) -> Iterator[dict]:
        rng = random.Random(0)
        while True:
            order = sorted(self.examples, key=lambda example: len(example["input_ids"]) + rng.random())
            for start in rng.sample(starts := range(0, len(order), BATCH), len(starts)):
                yield self.tokenizer.pad(order[start : start + BATCH], return_tensors="pt")

    def step(self, batch: dict, rate: float) -> int:
        with torch.autocast("cpu", enabled=processor().bf16):
            loss = self.model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        return int(batch["attention_mask"].sum())

    @torch.no_grad()
    def accuracy(self, rows: list[Row]) -> float:
        examples, right = sorted(self.encoded(rows), key=lambda example: len(example["input_ids"])), 0
        for start in range(0, len(rows), BATCH):
            batch = self.tokenizer.pad(examples[start : start + BATCH], return_tensors="pt")
            right += int((self.model.eval()(**batch).logits.argmax(1) == batch["labels"]).sum())
        return 100 * right / len(rows)


def table(path: Path, **dialect: object) -> list[list[str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **dialect))[1:]


def banking(data: Path, work: Path, minutes: float) -> None:
    paths = data / "banking77/train.csv.gz", data / "banking77/test.csv"
    ours = trained(["classify", paths[0], "--from", MINI, "--minutes", str(minutes)], work / "model")
    print(f"Loomlet: {evaluated(work / 'model', [paths[1]])['accuracy']:.2f}% after {ours}", flush=True)
    names, allowed = sorted({label for _, label in table(paths[0])}), LEAD * ours.seconds
    train, test = ([((text,), names.index(label)) for text, label in table(path)] for path in paths)
    for rate in RATES:
        peer = Peer(MINI, train)
        batches, started = peer.batches(), time.perf_counter()
        while (done := (time.perf_counter() - started) / allowed) < 1:
            peer.step(next(batches), rate * min(done / 0.1, (1 - done) / 0.9))
        print(f"transformers at {rate:g}: {peer.accuracy(test):.2f}% after {allowed:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=0.25)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        banking(args.data, Path(work), args.minutes)


if __name__ == "__main__":
    main()
