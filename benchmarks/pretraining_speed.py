"""Pre-training speed against transformers and a plain compiled GPT, on an idle machine.

    python benchmarks/pretraining_speed.py DATA_FOLDER lm|masked-lm [--rounds N] [--steps N]

Real tokens a second on WikiText-2: 6 blocks, width 384, 256 positions, 8,192 pieces, 4,096 tokens a step, AdamW
with clipping, and no dropout. The peers run in a bare loop on ready batches, with fused AdamW, and bf16 autocast
where the processor multiplies bf16. They are warmed up, and compiling is not timed. Loomlet's figure is its
command's, with the slow first step, so it runs four times the steps.
"""

import argparse
import tempfile
import time
from itertools import count
from pathlib import Path

import torch
import transformers
from harness import Speed, alternate, positive, trained
from plain_gpt import HEADS, LAYERS, LENGTH, PIECES, WIDTH, Peer, PlainGPT
from torch import Tensor

ROWS = 16
SETTINGS = f"""model.layers={LAYERS} model.width={WIDTH} model.heads={HEADS} model.max_positions={LENGTH}
model.dropout=0 tokenizer.vocab_size={PIECES} batch.tokens={ROWS * LENGTH} optimizer.name=adamw""".split()


def speed(peer: Peer, steps: int) -> float:
    warm_up, *batches = torch.randint(PIECES, (steps + 1, ROWS, LENGTH + 1))
    peer.step(warm_up)
    started = time.perf_counter()
    for windows in batches:
        peer.step(windows)
    return steps * ROWS * LENGTH / (time.perf_counter() - started)


def language_peers() -> dict[str, Peer]:
    dropouts = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0, "activation_function": "gelu_pytorch_tanh"}
    shape = {"vocab_size": PIECES, "n_positions": LENGTH, "n_embd": WIDTH, "n_layer": LAYERS, "n_head": HEADS}
    theirs = transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape, **dropouts, use_cache=False))
    return {
        "transformers": Peer(theirs, lambda x: theirs(x[:, 1:], labels=x[:, 1:]).loss),
        "compiled": Peer(plain := PlainGPT(), torch.compile(plain)),
    }


def masked_peers() -> dict[str, Peer]:
    config = transformers.BertConfig(
        vocab_size=PIECES, hidden_size=WIDTH, num_hidden_layers=LAYERS, num_attention_heads=HEADS,
        intermediate_size=4 * WIDTH, max_position_embeddings=LENGTH, hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
    )  # fmt: skip
    theirs, follows = transformers.BertForPreTraining(config), torch.randint(2, (ROWS,))

    def loss(windows: Tensor) -> Tensor:
        labels = windows[:, 1:].where(torch.rand(ROWS, LENGTH) < 0.15, -100)
        return theirs(windows[:, 1:], labels=labels, next_sentence_label=follows).loss

    return {"transformers": Peer(theirs, loss)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=["lm", "masked-lm"])
    parser.add_argument("--rounds", type=positive, default=2)
    parser.add_argument("--steps", type=positive, default=8)
    args = parser.parse_args()
    peers, numbers = language_peers() if args.task == "lm" else masked_peers(), count()
    command = [args.task, args.data / "wikitext2/wiki.train.tokens.gz", "--steps", str(4 * args.steps)]
    command += [word for setting in SETTINGS for word in ("--set", setting)]

    def fastest_peer() -> Speed:
        speeds = {name: speed(peer, args.steps) for name, peer in peers.items()}
        print(", ".join(f"{name} {rate:,.0f}" for name, rate in speeds.items()))
        return Speed(max(speeds.values()))

    with tempfile.TemporaryDirectory() as work:
        alternate(
            lambda: Speed(trained(command, Path(work, str(next(numbers)))).summary["tokens_per_second"]),
            fastest_peer, "the fastest peer", args.rounds,
        )  # fmt: skip


if __name__ == "__main__":
    main()
