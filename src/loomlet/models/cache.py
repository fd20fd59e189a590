"""The key-value cache, and the contexts in which attention uses it.

Keys and values lie in numbered slots, and a row is a list of slots. So beams share their past, and
reordering or dropping rows copies no keys.
"""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec import Struct

from loomlet import ops
from loomlet.arrays import Array
from loomlet.packing import Ids, Reach, places_within

from .block import CrossAttention, Packed, SelfAttention
from .module import Module

Stores = dict[Module, Array]  # each attention layer's keys and values, [slots, 2D]


class Slots:
    """Which slots each row owns, and what each layer keeps in them."""

    def __init__(self, layers: Iterable[Module], width: int, on_move: Callable[[], None]) -> None:
        """`on_move` is called whenever the stores have grown, and so moved."""
        self.stores: Stores = dict.fromkeys(layers, ops.engine().empty(0, 2 * width))
        self.capacity, self.on_move = 0, on_move
        self.clear()

    def clear(self) -> None:
        self.table, self.lengths = np.zeros((0, 32), np.int64), np.zeros(0, np.int64)
        self.free = np.arange(self.capacity)

    def add_rows(self, count: int) -> None:
        self.table = np.concatenate([self.table, np.zeros((count, self.table.shape[1]), np.int64)])
        self.lengths = np.concatenate([self.lengths, np.zeros(count, np.int64)])

    def select(self, rows: Ids) -> None:
        self.table, self.lengths = self.table.take(rows, 0), self.lengths.take(rows)

    def restore(self, table: Ids, lengths: Ids) -> None:
        """Take over rows from a buffer that may be much wider than they need."""
        self.table, self.lengths = table[:, : max(self.table.shape[1], lengths.max())].copy(), lengths.copy()

    def extend(self, counts: Ids | None = None) -> tuple[Ids, Ids, Ids]:
        """Give each row that many more slots, or else one. Gives each new slot's row, place and number."""
        rows, places = np.arange(len(self.lengths)), self.lengths
        if counts is not None:
            rows, places = rows.repeat(counts), places.repeat(counts) + places_within(counts)
        slots = self._take(len(rows))
        if np.count_nonzero(places >= self.table.shape[1]):
            self.table = np.pad(self.table, ((0, 0), (0, int(places.max()) + 32 - self.table.shape[1])))
        self.table[rows, places] = slots
        self.lengths = self.lengths + (1 if counts is None else counts)
        return rows, places, slots

    def _take(self, count: int) -> Ids:
        if len(self.free) < count:  # collect the slots that no row owns any more, and grow if they are few
            owned = np.bincount(self.table[np.arange(self.table.shape[1]) < self.lengths[:, None]]).nonzero()[0]
            if 5 * (len(owned) + count) > 4 * self.capacity:
                self._grow(max(3 * (len(owned) + count) // 2, 512))
            self.free = np.delete(np.arange(self.capacity), owned)
        taken, self.free = self.free[:count], self.free[count:]
        return taken

    def _grow(self, capacity: int) -> None:
        for layer, old in self.stores.items():
            self.stores[layer] = ops.engine().empty(capacity, old.shape[1])
            self.stores[layer][: len(old)] = old
        self.capacity = capacity
        self.on_move()


class Filling(Packed, frozen=True, kw_only=True):
    """Whole prompts at once, whose keys and values are kept."""

    stores: Stores
    slots: Array  # [T]

    def attend_self(self, layer: SelfAttention, qkv: Array) -> Array:
        ops.remember(self.stores[layer], self.slots, qkv)
        return super().attend_self(layer, qkv)


class Cached(Struct, frozen=True):
    """New tokens, each of which sees its row's past and its row's memory."""

    stores: Stores
    slots: Array  # [R], for the new keys and values
    positions: Array  # [R]
    past: Reach
    memory: Reach | None

    def attend_self(self, layer: SelfAttention, qkv: Array) -> Array:
        ops.remember(self.stores[layer], self.slots, qkv)
        return ops.attend_cached(qkv[:, : qkv.shape[1] // 3], self.stores[layer], self.past, layer.heads)

    def attend_memory(self, layer: CrossAttention, q: Array) -> Array:
        assert self.memory
        return ops.attend_cached(q, self.stores[layer], self.memory, layer.heads)
