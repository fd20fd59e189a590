"""The encoder-decoder of Vaswani et al. 2017."""

import torch
from torch import Tensor, nn

from loomlet.config.model import ModelConfig
from loomlet.packing import Pack

from .block import Context, Packed
from .layers import Linear
from .network import Network
from .stack import Stack


class EncoderDecoder(Network):
    def __init__(self, config: ModelConfig, source_vocab_size: int, vocab_size: int) -> None:
        super().__init__(config, {"source": source_vocab_size, "target": vocab_size, "output": vocab_size})
        self.encoder = Stack(config, config.layers)
        self.decoder = Stack(config, config.decoder_layers, causal=True, cross=True)

    def encode(self, ids: Tensor, pack: Pack) -> tuple[Tensor, Pack]:
        """[S] -> the memory, [S, D]."""
        return self.encoder(ids, self.table("source"), Packed(pack)), pack

    def decode(self, ids: Tensor, context: Context) -> Tensor:
        """[T] -> [T, D]."""
        return self.decoder(ids, self.table("target"), context)


@torch.no_grad()
def initialise(model: nn.Module, config: ModelConfig, seed: int) -> None:
    """Xavier-uniform projections; tables as the config says; biases 0 and gains 1, as they were made."""
    generator = torch.Generator().manual_seed(seed)
    for module in model.modules():
        for matrix in (p for p in module.parameters(recurse=False) if p.dim() == 2):
            if isinstance(module, Linear) or config.embedding_init == "xavier":
                for part in matrix.chunk(getattr(module, "fused", 1)):
                    nn.init.xavier_uniform_(part, generator=generator)
            else:
                nn.init.normal_(matrix, std=0.5 / config.width**0.5, generator=generator)
