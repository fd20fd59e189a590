"""The step-wise decoder under every search. Rows can join, branch and leave between steps."""

from collections.abc import Callable

import numpy as np

from loomlet import ops
from loomlet.arrays import Array
from loomlet.models.block import CrossAttention, SelfAttention
from loomlet.models.cache import Cached, Filling, Slots
from loomlet.models.single import SingleStack
from loomlet.models.translator import EncoderDecoder
from loomlet.ops.beams import Beams
from loomlet.ops.cpu.running import follow_beams
from loomlet.ops.cpu.tape import Tape
from loomlet.packing import Ids, Ragged, Reach
from loomlet.runtime.replay import Replayed, pack_of

ROWS_AHEAD = 2048  # over all the steps between two returns to Python, where Ctrl-C is noticed


class Stepper:
    def __init__(self, network: EncoderDecoder | SingleStack) -> None:
        self.network, self.translates = network, isinstance(network, EncoderDecoder)
        self.read = Replayed(self._read, "TTBTW")
        if ops.engine().graphs:
            from loomlet.runtime.graphs import Graphed
        self.forward = Graphed(self._forward) if ops.engine().graphs else Replayed(self._forward, "RRRRRRR")
        layers = (network.decoder if isinstance(network, EncoderDecoder) else network.stack).modules()
        self.past, self.memory = (
            Slots((layer for layer in layers if isinstance(layer, kind)), network.config.width, self._forget)
            for kind in (SelfAttention, CrossAttention)
        )

    def clear(self) -> None:
        self.past.clear()
        self.memory.clear()

    def restart(self, sources: Ragged) -> None:
        self.clear()
        self.join(sources)

    def join(self, contexts: Ragged) -> Array:
        """Add rows after the present ones, for a translator's sources or for prompts.

        For prompts, it gives the logits that follow each. They are good until the next rows join.
        """
        self.past.add_rows(len(contexts.lengths))
        self.memory.add_rows(len(contexts.lengths))
        counts = np.zeros_like(self.past.lengths)
        counts[-len(contexts.lengths) :] = contexts.lengths
        _, positions, slots = (self.memory if self.translates else self.past).extend(counts)
        ends = contexts.lengths.cumsum()
        return self.read(contexts.ids, positions, np.append(0, ends), slots, ends - 1)

    def select(self, rows: Ids) -> None:
        """Go on with these rows, in this order. One named twice branches; one not named leaves."""
        self.past.select(rows)
        self.memory.select(rows)

    def step(self, tokens: Ids, counts: Ids | None = None) -> Array:
        """Feed each row its next token, or its next `counts`, and get the logits that follow each, [R] -> [R, V].

        They are good until the next step.
        """
        owners, positions, slots = self.past.extend(counts)
        rows = slice(None) if counts is None else owners
        memory = (self.memory.table[rows], self.memory.lengths[rows]) if self.translates else ()
        return self.forward(tokens, slots, positions, self.past.table[rows], positions + 1, *memory)

    def run_ahead(self, beams: Beams, choose: Callable[[Array], None]) -> None:
        """After a search's step, take more without Python. Each is `select`, `step` and `choose`, given the logits.

        It returns when the search is over, a buffer must grow, or the free slots or `ROWS_AHEAD` are used up.
        """
        forward, tape, threads = self.forward, Tape(), ops.engine().threads
        rows, taken = np.zeros((2, 1), np.int64)
        assert isinstance(forward, Replayed)
        with tape.recording(threads):
            follow_beams(beams, self.past.free[:ROWS_AHEAD], taken, rows, *forward.buffers)
            tape.include(forward.tape)
            choose(forward.output)
        tape.repeat(threads, rows)
        *_, table, lengths, memory, memory_lengths = (buffer[: beams.last_rows] for buffer in forward.buffers)
        self.past.restore(table, lengths)
        self.memory.restore(memory, memory_lengths)
        self.past.free = self.past.free[taken.item() :]

    def rewind(self, counts: Ids) -> None:
        """Take back each row's last few tokens."""
        self.past.lengths = self.past.lengths - counts

    def _read(self, ids: Array, positions: Array, offsets: Array, slots: Array, lasts: Array) -> Array | None:
        network, pack = self.network, pack_of(offsets, positions, self.network)
        if isinstance(network, SingleStack):
            return network.logits(
                network.decode(ids, Filling(pack, stores=self.past.stores, slots=slots), wanted=lasts)
            )
        states, _ = network.encode(ids, pack)
        for layer, store in self.memory.stores.items():
            assert isinstance(layer, CrossAttention)
            ops.remember(store, slots, layer.kv(states))
        return None

    def _forward(self, tokens: Array, slots: Array, positions: Array, *reaches: Array) -> Array:
        past, memory = Reach(*reaches[:2]), Reach(*reaches[2:]) if self.translates else None
        context = Cached(self.past.stores | self.memory.stores, slots, positions, past, memory)
        return self.network.logits(self.network.decode(tokens, context))

    def _forget(self) -> None:
        self.read.forget()
        self.forward.forget()
