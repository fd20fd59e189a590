"""Loomlet on a CUDA GPU, with default settings: training GPT-2 small and a translator, and running both.

    python benchmarks/gpu.py DATA_FOLDER WORK_FOLDER [gpt2] [peer] [multi30k]

GPT-2 reads WikiText-2 as one document, so that its windows are full. A token counts as 6 operations for each weight
in a product, and as causal attention's half of 12 · blocks · width · positions. The ceiling is a bf16 product of two
8,192² matrices. The peer is a plain GPT under `torch.compile`, on ready batches of the same size and with no dropout
in attention.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from harness import evaluated, read_lines, trained
from plain_gpt import Peer, PlainGPT

import loomlet

BLOCKS, WIDTH, POSITIONS, PIECES = 12, 768, 1024, 50257
OPERATIONS = 6 * WIDTH * (12 * BLOCKS * WIDTH + PIECES) + 6 * BLOCKS * WIDTH * POSITIONS


def seconds(work: Callable[[], object], calls: int = 1) -> float:
    """For a call: the median of three rounds, after one more."""
    times = []
    for _ in range(4):
        started = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - started) / calls)
    return statistics.median(times[1:])


def gpt2(data: Path, work: Path) -> None:
    left, right = torch.randn(2, 8192, 8192, device="cuda", dtype=torch.bfloat16)
    ceiling = 2 * 8192**3 / seconds(lambda: left @ right, calls=20)
    train, valid = (data / f"wikitext2/wiki.{split}.tokens.gz" for split in ("train", "valid"))
    run = trained(["lm", train, "--valid", valid, "--documents=file", "--preset=gpt2", "--steps=16"], work / "gpt2")
    rate = run.summary["tokens_per_second"] * OPERATIONS
    print(f"GPT-2: {run}; {rate / 1e12:.0f} TFLOP/s, {rate / ceiling:.1%} of {ceiling / 1e12:.0f}")
    model = loomlet.load(work / "gpt2")
    for streams in 1, 16:
        taken = seconds(lambda n=streams: model.generate(["The"] * n, min_tokens=128, max_tokens=128))
        print(f"  sampling {streams} at a time: {streams * 128 / taken:,.0f} tokens/s")


def peer(*_: Path) -> None:
    model = PlainGPT(0.1, BLOCKS, WIDTH, WIDTH // 64, POSITIONS, PIECES + -PIECES % 64).cuda()
    trainer, windows = Peer(model, torch.compile(model)), torch.randint(PIECES, (8, 8, POSITIONS + 1), device="cuda")
    print(f"A plain GPT: {windows[..., 1:].numel() / seconds(lambda: trainer.step(*windows), calls=2):,.0f} tokens/s")


def multi30k(data: Path, work: Path) -> None:
    def files(split: str) -> list[Path]:
        return [data / f"multi30k/{split}.{language}.gz" for language in ("de", "en")]

    valid = [f"--valid={path}" for path in files("val")]
    run = trained(["translate", *files("train"), *valid, "--minutes=0.5"], work / "multi30k")
    test = evaluated(work / "multi30k", files("test_2016_flickr"))
    print(f"Multi30k: {run}; validation BLEU {run.summary['valid']['bleu']:.2f}, test BLEU {test['bleu']:.2f}")
    model, lines = loomlet.load(work / "multi30k"), read_lines(files("train")[0])[:5000]
    print(f"  translating: {len(lines) / seconds(lambda: model.translate(lines)):,.0f} texts/s")
    print(f"  one caption: {1000 * seconds(lambda: [model.translate(line) for line in lines[:20]]) / 20:.1f} ms")


def main() -> None:
    parts = {part.__name__: part for part in (gpt2, peer, multi30k)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    args = parser.parse_args()
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for name in args.parts:
        parts[name](args.data, args.work)


if __name__ == "__main__":
    main()
