"""How soon `train lm` reaches the validation loss of ten minutes of a plain compiled GPT, on an idle machine.

    python benchmarks/pretraining_race.py DATA_FOLDER WORK_FOLDER wikitext2|tinyshakespeare [MINUTES...]

The baseline has 6 blocks, width 384, 256 positions and 8,192 pieces. It takes 2,048 tokens a step with AdamW, on a
cosine that follows the clock, at the best rate of three one-minute trials. Its tokenizing, compiling and validating
are not timed, and its best validation counts. Loomlet then runs with default settings at each of MINUTES, all of
which is timed. Both are scored in bits per byte, in windows of 256 tokens that do not overlap.

Tiny Shakespeare's last tenth is its validation text. A run already in WORK_FOLDER is reused.
"""

import argparse
import gzip
import json
import math
import time
from pathlib import Path

import torch
from harness import evaluated, trained
from plain_gpt import LENGTH, PIECES, Peer, PlainGPT
from tokenizers import ByteLevelBPETokenizer
from torch import Tensor

from loomlet.machine import processor

ROWS, RATES, WARM_UP = 8, (3e-4, 7e-4, 1.5e-3), 0.05
DROPOUT = {"wikitext2": 0.0, "tinyshakespeare": 0.2}  # the first is read about once, and the second about eight times


def texts(folder: Path) -> list[str]:
    names = ["input.txt.gz"] if folder.name == "tinyshakespeare" else ["wiki.train.tokens.gz", "wiki.valid.tokens.gz"]
    train, *valid = (gzip.decompress((folder / name).read_bytes()).decode() for name in names)
    cut = train.index("\n\n", len(train) * 9 // 10) if not valid else len(train)
    return [train[:cut], *(valid or [train[cut:]])]


@torch.no_grad()
def total_bits(model: PlainGPT, valid: Tensor) -> float:
    model.eval()
    whole = valid.unfold(0, LENGTH + 1, LENGTH)
    with torch.autocast("cpu", enabled=processor().bf16):
        parts = [*whole.split(ROWS), valid[None, len(whole) * LENGTH :]]
        nats = sum(float(model(part)) * part[:, 1:].numel() for part in parts if part.shape[1] > 1)
    model.train()
    return nats / math.log(2)


def baseline(train: Tensor, valid: Tensor, rate: float, dropout: float, minutes: float, checks: int) -> float:
    """The validation text's bits, at the best of some evenly spaced checks."""
    torch.manual_seed(0)
    peer = Peer(model := PlainGPT(dropout), torch.compile(model), lr=0.0, betas=(0.9, 0.99), weight_decay=0.1)
    peer.step(train[: ROWS * (LENGTH + 1)].view(ROWS, -1))
    done, steps, bits = 0.0, 0, []
    while True:  # an epoch: windows from a random start, each once
        windows = train[int(torch.randint(LENGTH, ())) :].unfold(0, LENGTH + 1, LENGTH)
        for chosen in torch.randperm(len(windows)).unfold(0, ROWS, ROWS):
            started, steps = time.perf_counter(), steps + 1
            for group in peer.optimizer.param_groups:
                group["lr"] = rate * min(done / WARM_UP, 0.525 + 0.475 * math.cos(math.pi * done))
            peer.step(windows[chosen])
            done += (time.perf_counter() - started) / (60 * minutes)
            if done * checks >= len(bits) + 1:
                bits.append(total_bits(model, valid))
            if done >= 1:
                print(f"  rate {rate}, {steps:,} steps: loss", *(f"{x * math.log(2) / len(valid):.3f}" for x in bits))
                return min(bits)


def tuned_baseline(train_text: str, valid_text: str, dropout: float) -> float:
    (tokenizer := ByteLevelBPETokenizer()).train_from_iterator(train_text.splitlines(True), PIECES, show_progress=False)
    train, valid = (torch.tensor(tokenizer.encode(text).ids) for text in (train_text, valid_text))
    rate = min(RATES, key=lambda rate: baseline(train, valid[:30_000], rate, dropout, minutes=1, checks=1))
    return baseline(train, valid, rate, dropout, minutes=10, checks=10 if dropout else 1) / len(valid_text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("text", choices=DROPOUT)
    parser.add_argument("minutes", nargs="*")
    args = parser.parse_args()
    (work := args.work / args.text).mkdir(parents=True, exist_ok=True)
    train, valid, both = work / "train.txt", work / "valid.txt", texts(args.data / args.text)
    for path, text in zip((train, valid), both, strict=True):
        path.write_text(text, encoding="utf-8")
    if not (record := work / "baseline.json").exists():
        record.write_text(json.dumps(tuned_baseline(*both, DROPOUT[args.text])))
    print(f"baseline, 10 minutes: {json.loads(record.read_text()):.3f} bits per byte", flush=True)
    for minutes in args.minutes:
        run = trained(["lm", train, "--valid", valid, "--minutes", minutes], model := work / f"minutes-{minutes}.model")
        bits = evaluated(model, [valid, "--stride", str(LENGTH), "--precision", "fp32"])["bits_per_byte"]
        print(f"Loomlet, {run}: {bits:.3f} bits per byte", flush=True)


if __name__ == "__main__":
    main()
