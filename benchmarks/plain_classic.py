"""The `classic` Multi30k recipe as one would write it in plain PyTorch: padded batches, fp32, nn.Transformer.

classic_speed.py compares Loomlet with it. To time it alone:

    python benchmarks/plain_classic.py MULTI30K_FOLDER [--steps N]
"""

import math
import re
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import torch
from harness import Speed, argument_parser, read_lines
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

LAYERS, WIDTH, FFN_WIDTH, HEADS, DROPOUT, POSITIONS = 2, 128, 512, 8, 0.3, 5000
BATCH_SENTENCES, WARMUP_STEPS, UNTIMED_STEPS = 32, 10_000, 5
SPECIALS = ["<unk>", "<pad>", "<sos>", "<eos>"]
PAD, START, END = 1, 2, 3
WORD = re.compile(r"\w+(?:[-'’]\w+)*|\S")


class Translator(nn.Module):
    """Pre-norm with final norms, sinusoidal positions, and no tied weights."""

    positions: Tensor

    def __init__(self, source_vocab_size: int, target_vocab_size: int) -> None:
        super().__init__()
        block = nn.TransformerEncoderLayer(WIDTH, HEADS, FFN_WIDTH, DROPOUT, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(block, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
        block = nn.TransformerDecoderLayer(WIDTH, HEADS, FFN_WIDTH, DROPOUT, batch_first=True, norm_first=True)
        self.decoder = nn.TransformerDecoder(block, LAYERS, nn.LayerNorm(WIDTH))
        self.source_embedding = nn.Embedding(source_vocab_size, WIDTH)
        self.target_embedding = nn.Embedding(target_vocab_size, WIDTH)
        self.dropout = nn.Dropout(DROPOUT)
        self.output = nn.Linear(WIDTH, target_vocab_size)

        angles = torch.arange(POSITIONS)[:, None] / 10_000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1))
        for module in self.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0  # the recipe drops no attention weights
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)

    def embed(self, embedding: nn.Embedding, tokens: Tensor) -> Tensor:
        return self.dropout(embedding(tokens) * math.sqrt(WIDTH) + self.positions[: tokens.shape[1]])

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits for each target position. The causal mask already hides the target's padding."""
        padding = source == PAD
        causal = nn.Transformer.generate_square_subsequent_mask(target.shape[1])
        memory = self.encoder(self.embed(self.source_embedding, source), src_key_padding_mask=padding)
        x = self.embed(self.target_embedding, target)
        return self.output(self.decoder(x, memory, causal, memory_key_padding_mask=padding, tgt_is_causal=True))


def read_tokens(path: Path) -> tuple[list[list[int]], int]:
    """The file's sentences as word ids, and the size of a vocabulary that holds every word."""
    sentences = [WORD.findall(line) for line in read_lines(path)]
    counts = Counter(word for sentence in sentences for word in sentence)
    ids = {word: index for index, word in enumerate(SPECIALS + [word for word, _ in counts.most_common()])}
    return [[ids[word] for word in sentence] for sentence in sentences], len(ids)


def padded_batches(sentences: list[list[int]]) -> list[Tensor]:
    rows = [torch.tensor(sentence) for sentence in sentences]
    groups = (rows[start : start + BATCH_SENTENCES] for start in range(0, len(rows), BATCH_SENTENCES))
    return [pad_sequence(group, batch_first=True, padding_value=PAD) for group in groups]


def learning_rate(index: int) -> float:
    step = index + 1
    return WIDTH**-0.5 * min(step**-0.5, step * WARMUP_STEPS**-1.5)


def time_training(data: Path, steps: int, threads: int) -> Speed:
    """Time `steps` updates. Reading, batching and the first few updates are left out."""
    torch.set_num_threads(threads)
    torch.manual_seed(1)
    sources, source_vocab_size = read_tokens(data / "train.de.gz")
    targets, target_vocab_size = read_tokens(data / "train.en.gz")
    targets = [[START, *sentence, END] for sentence in targets]
    batches = cycle(zip(padded_batches(sources), padded_batches(targets), strict=True))

    model = Translator(source_vocab_size, target_vocab_size)
    criterion = nn.CrossEntropyLoss(ignore_index=PAD, label_smoothing=0.1)
    optimizer = torch.optim.Adam(model.parameters(), lr=1.0, betas=(0.9, 0.98), eps=1e-9)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, learning_rate)

    def train(updates: int) -> int:
        tokens = 0
        for source, target in islice(batches, updates):
            labels = target[:, 1:].flatten()
            optimizer.zero_grad()
            criterion(model(source, target[:, :-1]).flatten(0, 1), labels).backward()
            optimizer.step()
            schedule.step()
            tokens += int((labels != PAD).sum())
        return tokens

    train(UNTIMED_STEPS)
    start = time.perf_counter()
    tokens = train(steps)
    return Speed(tokens / (time.perf_counter() - start), tokens / steps)


if __name__ == "__main__":
    args = argument_parser(__doc__, steps=200).parse_args()
    for _ in range(args.rounds):
        print(time_training(args.data, args.steps, args.threads), flush=True)
