"""GPT-2 in plain PyTorch at a small size, and a bare training step: what pre-training is compared with."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from loomlet.machine import processor

LAYERS, WIDTH, HEADS, LENGTH, PIECES = 6, 384, 6, 256, 8192


def linear(inputs: int, outputs: int, residual: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02 / (2 * LAYERS) ** (residual / 2))
    nn.init.zeros_(layer.bias)
    return layer


class PlainBlock(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), linear(WIDTH, 3 * WIDTH))
        self.out, self.drop = linear(WIDTH, WIDTH, residual=True), nn.Dropout(dropout)
        self.ffn = nn.Sequential(
            nn.LayerNorm(WIDTH), linear(WIDTH, 4 * WIDTH), nn.GELU(), linear(4 * WIDTH, WIDTH, residual=True)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.drop(self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)))
        return x + self.drop(self.ffn(x))


class PlainGPT(nn.Module):
    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self.table, self.positions = (nn.Parameter(0.02 * torch.randn(rows, WIDTH)) for rows in (PIECES, LENGTH))
        blocks = (PlainBlock(dropout) for _ in range(LAYERS))
        self.body = nn.Sequential(nn.Dropout(dropout), *blocks, nn.LayerNorm(WIDTH))

    def forward(self, windows: Tensor) -> Tensor:
        """[rows, length + 1] -> the mean loss."""
        x = F.embedding(windows[:, :-1], self.table) + self.positions[: windows.shape[1] - 1]
        return F.cross_entropy(F.linear(self.body(x), self.table).flatten(0, 1), windows[:, 1:].flatten())


class Peer:
    """Fused AdamW with clipping, and bf16 autocast where the processor multiplies bf16."""

    def __init__(self, model: nn.Module, loss: Callable[[Tensor], Tensor], **adamw: Any) -> None:
        self.model, self.loss, weights = model.train(), loss, list(model.parameters())
        matrices, vectors = [x for x in weights if x.dim() > 1], [x for x in weights if x.dim() == 1]
        groups = [{"params": matrices}, {"params": vectors, "weight_decay": 0}]
        self.optimizer = torch.optim.AdamW(groups, fused=True, **adamw)

    def step(self, windows: Tensor) -> None:
        with torch.autocast("cpu", enabled=processor().bf16):
            loss = self.loss(windows)
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
