"""The encoder-decoder of Vaswani et al. 2017."""

from loomlet.arrays import Array
from loomlet.config.model import ModelConfig
from loomlet.packing import Pack

from .block import Context, Packed
from .network import Network
from .stack import Stack


class EncoderDecoder(Network):
    def __init__(self, config: ModelConfig, source_vocab_size: int, vocab_size: int) -> None:
        super().__init__(config, {"source": source_vocab_size, "target": vocab_size, "output": vocab_size})
        self.encoder = Stack(config, config.layers)
        self.decoder = Stack(config, config.decoder_layers, causal=True, cross=True)

    def encode(self, ids: Array, pack: Pack) -> tuple[Array, Pack]:
        """[S] -> the memory, [S, D]."""
        return self.encoder(ids, self.table("source"), Packed(pack)), pack

    def decode(self, ids: Array, context: Context) -> Array:
        """[T] -> [T, D]."""
        return self.decoder(ids, self.table("target"), context)
