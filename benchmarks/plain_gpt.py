"""GPT-2 in plain PyTorch at a small size, and a bare training step: what pre-training is compared with."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from loomlet.machine import processor

LENGTH, PIECES = 256, 8192


def linear(inputs: int, outputs: int, branches: int = 1) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02 / branches**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class PlainBlock(nn.Module):
    def __init__(self, dropout: float, layers: int, width: int, heads: int) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(width), linear(width, 3 * width))
        self.out, self.drop, self.heads = linear(width, width, 2 * layers), nn.Dropout(dropout), heads
        self.ffn = nn.Sequential(
            nn.LayerNorm(width), linear(width, 4 * width), nn.GELU(), linear(4 * width, width, 2 * layers)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.drop(self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)))
        return x + self.drop(self.ffn(x))


class PlainGPT(nn.Module):
    def __init__(self, dropout: float, layers: int = 6, width: int = 384, heads: int = 6, length: int = LENGTH,
                 pieces: int = PIECES) -> None:  # fmt: skip
        super().__init__()
        self.table, self.positions = (nn.Parameter(0.02 * torch.randn(rows, width)) for rows in (pieces, length))
        blocks = (PlainBlock(dropout, layers, width, heads) for _ in range(layers))
        self.body = nn.Sequential(nn.Dropout(dropout), *blocks, nn.LayerNorm(width))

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

    def step(self, *batches: Tensor) -> None:
        for windows in batches:
            with torch.autocast(windows.device.type, torch.bfloat16, enabled=windows.is_cuda or processor().bf16):
                loss = self.loss(windows)
            loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
