"""ELMo and a recurrent translator in plain PyTorch, in the shapes that `auto` gives them at a width."""

import torch
from plain_gpt import PIECES
from torch import Tensor, nn
from torch.nn import functional as F

LETTERS = 8  # in every word; as in Loomlet, a word that recurs in a batch is encoded once


class PlainElmo(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half, counts = width // 2, [width * share // 16 for share in (1, 2, 3, 4, 6)]
        self.spellings, self.letters = torch.randint(256, (PIECES, LETTERS)), nn.Embedding(256, 16)
        self.filters = nn.ModuleList(nn.Conv1d(16, count, size) for size, count in enumerate(counts, 1))
        self.highway, self.projection = nn.Linear(width, 2 * width), nn.Linear(width, half)
        self.stacks = nn.ModuleList(nn.LSTM(half, 2 * width, 2, proj_size=half) for _ in range(2))
        self.out = nn.Linear(half, PIECES)

    def forward(self, rows: Tensor) -> Tensor:
        """[rows, length + 1] -> the mean loss of both directions."""
        words, places = rows.T.unique(return_inverse=True)
        letters = self.letters(self.spellings[words]).mT
        x = torch.cat([layer(letters).amax(2) for layer in self.filters], 1).relu()
        changed, gate = self.highway(x).chunk(2, 1)
        x = F.embedding(places, self.projection(x.lerp(changed.relu(), gate.sigmoid())))
        sides = zip(self.stacks, (x, x.flip(0)), (rows.T, rows.T.flip(0)), strict=True)
        return sum(F.cross_entropy(self.out(lstm(x[:-1])[0]).flatten(0, 1), y[1:].flatten()) for lstm, x, y in sides)


class PlainTranslator(nn.Module):
    """Luong's attention, with input feeding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(PIECES, width))
        self.encoder = nn.LSTM(width, width, bidirectional=True, batch_first=True)
        self.decoder, self.keys_values = nn.LSTMCell(2 * width, width), nn.Linear(2 * width, 2 * width)
        self.bridge, self.combine = nn.Linear(2 * width, width), nn.Linear(2 * width, width)

    def forward(self, rows: Tensor) -> Tensor:
        """[rows, length + 1] -> the mean loss, with each row as its own source."""
        memory, (ends, _) = self.encoder(F.embedding(rows[:, 1:], self.table))
        (keys, values), start = self.keys_values(memory).chunk(2, 2), self.bridge(torch.cat([*ends], 1)).tanh()
        state, outputs = (start, start), [torch.zeros_like(start)]
        for embedded in F.embedding(rows.T[:-1], self.table):
            state = self.decoder(torch.cat([embedded, outputs[-1]], 1), state)
            mixed = F.scaled_dot_product_attention(state[0][:, None], keys, values)[:, 0]
            outputs.append(self.combine(torch.cat([mixed, state[0]], 1)).tanh())
        return F.cross_entropy(F.linear(torch.cat(outputs[1:]), self.table), rows.T[1:].flatten())
