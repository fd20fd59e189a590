"""The key-value cache for decoding one token a row at a time.

Keys and values lie in numbered slots, and a row is a list of slots. So beams share their past, and
reordering or dropping rows copies no keys.
"""

import numpy as np
import torch
from torch import Tensor, nn

from loomlet import ops
from loomlet.packing import Ids, Pack, Reach, places_within

from .block import CrossAttention, SelfAttention


class Slots:
    """Which slots each row owns, and what each layer keeps in them."""

    def __init__(self) -> None:
        self.table, self.lengths = np.zeros((0, 0), np.int64), np.zeros(0, np.int64)
        self.capacity, self.free = 0, np.zeros(0, np.int64)
        self.stores: dict[nn.Module, Tensor] = {}  # [capacity, 2D]

    def add_rows(self, count: int) -> None:
        self.table, self.lengths = np.pad(self.table, ((0, count), (0, 0))), np.pad(self.lengths, (0, count))

    def select(self, rows: Ids) -> None:
        self.table, self.lengths = self.table[rows], self.lengths[rows]

    def extend(self, counts: Ids) -> None:
        """Give each row that many more slots, for `write` to fill."""
        slots = self._take(int(counts.sum()))
        if (missing := (self.lengths + counts).max() - self.table.shape[1]) > 0:
            self.table = np.pad(self.table, ((0, 0), (0, missing + 15)))
        rows = np.repeat(np.arange(len(counts)), counts)
        self.table[rows, self.lengths[rows] + places_within(counts)] = slots
        self.lengths = self.lengths + counts
        self.newest = _on_device(slots)

    def _take(self, count: int) -> Ids:
        if len(self.free) < count:  # collect the slots that no row owns any more, and grow if they are few
            owned = self.table[np.arange(self.table.shape[1]) < self.lengths[:, None]]
            owners = np.bincount(owned, minlength=self.capacity)
            self.capacity = max(self.capacity, 2 * (int(np.count_nonzero(owners)) + 2 * count), 256)
            self.free = np.flatnonzero(np.pad(owners, (0, self.capacity - len(owners))) == 0)
        taken, self.free = self.free[:count], self.free[count:]
        return taken

    def write(self, layer: nn.Module, keys_values: Tensor) -> None:
        store = self.stores.get(layer, keys_values[:0])
        if len(store) < self.capacity:
            self.stores[layer] = store.new_empty(self.capacity, store.shape[1])
            self.stores[layer][: len(store)] = store
        self.stores[layer].index_copy_(0, self.newest, keys_values)

    def attend(self, layer: SelfAttention | CrossAttention, q: Tensor) -> Tensor:
        reach = Reach(_on_device(self.table), _on_device(self.lengths))
        return ops.attend_cached(q, self.stores[layer], reach, layer.heads)


def _on_device(ids: Ids) -> Tensor:
    return torch.from_numpy(ids).to(ops.engine().device)


class Cache:
    """The context of a decoder whose rows each see their own past and their own memory."""

    def __init__(self, decoder: nn.Module) -> None:
        self.cross_layers = [layer for layer in decoder.modules() if isinstance(layer, CrossAttention)]
        self.past, self.memory = Slots(), Slots()

    def join(self, states: Tensor, pack: Pack) -> None:
        """Add a row, after the present ones, for each sequence of the encoder's output."""
        lengths, present = pack.lengths.cpu().numpy(), len(self.past.lengths)
        self.past.add_rows(len(lengths))
        self.memory.add_rows(len(lengths))
        self.memory.extend(np.pad(lengths, (present, 0)))
        for layer in self.cross_layers:
            self.memory.write(layer, layer.kv(states))

    def select(self, rows: Ids) -> None:
        self.past.select(rows)
        self.memory.select(rows)

    def advance(self) -> None:
        """Make room for one more token in every row."""
        self.positions = _on_device(self.past.lengths)
        self.past.extend(np.ones_like(self.past.lengths))

    def attend_self(self, layer: SelfAttention, qkv: Tensor) -> Tensor:
        q, keys_values = qkv.tensor_split([qkv.shape[1] // 3], 1)
        self.past.write(layer, keys_values)
        return self.past.attend(layer, q)

    def attend_memory(self, layer: CrossAttention, q: Tensor) -> Tensor:
        return self.memory.attend(layer, q)
