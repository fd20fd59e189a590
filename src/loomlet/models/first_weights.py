"""The weights that a model starts from. Biases stay 0 and gains 1, as they were made."""

import torch
from torch import nn

from loomlet.config.model import ModelConfig

from .layers import Linear
from .module import Module
from .stack import sinusoids


@torch.no_grad()
def initialise(model: Module, config: ModelConfig, seed: int) -> None:
    """A translator's: Xavier-uniform projections, and tables as the config says."""
    generator = torch.Generator().manual_seed(seed)
    layers = {f"{name}.weight": layer for name, layer in model.named_modules() if isinstance(layer, Linear)}
    for name, matrix in model.to("cpu").named_parameters():
        if matrix.dim() == 2 and (name in layers or config.embedding_init == "xavier"):
            for part in matrix.chunk(layers[name].fused if name in layers else 1):
                nn.init.xavier_uniform_(part, generator=generator)
        elif matrix.dim() == 2:
            nn.init.normal_(matrix, std=0.5 / config.width**0.5, generator=generator)


@torch.no_grad()
def initialise_stack(model: Module, config: ModelConfig, seed: int, waves: float) -> None:
    """GPT's and BERT's. With pre-norm, as in GPT-2, what writes to the residual stream is smaller by √(2 · blocks).

    With `waves`, learned positions start as sinusoids of that height, so that neighbours are alike from the first step.
    """
    generator = torch.Generator().manual_seed(seed)
    for name, weight in model.to("cpu").named_parameters():
        if name.endswith("positions") and waves:
            base = len(weight) if config.norm_first else 10000
            weight.copy_(waves * torch.from_numpy(sinusoids(len(weight), config.width, halves=False, base=base)))
        elif weight.dim() == 2:
            residual = config.norm_first and name.endswith(("attention.out.weight", "down.weight"))
            weight.normal_(std=0.02 / (2 * config.layers) ** 0.5 if residual else 0.02, generator=generator)
