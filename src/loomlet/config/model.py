"""The shape of a model. A family of models is a few values here, and a head."""

from typing import Annotated, Literal

from msgspec import Meta

from .schema import NonNegativeInt, PositiveFloat, PositiveInt, Section, Share

Depth = Annotated[int, Meta(ge=1, le=256)]


class ModelConfig(Section, frozen=True):
    """The defaults are the base model of Vaswani et al. 2017."""

    width: PositiveInt = 512
    heads: PositiveInt = 8
    ffn_width: PositiveInt = 2048
    layers: Depth = 6  # of the encoder, or of a model's only stack
    decoder_layers: Depth = 6
    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = "relu"
    recurrent: Literal["lstm", "gru"] | None = None  # a translator of such layers, in place of blocks

    norm_first: bool = False  # GPT-2 normalises before each sublayer, BERT after
    norm_eps: PositiveFloat = 1e-5
    embedding_norm: bool = False  # BERT's, before the first block

    positions: Literal["sinusoidal", "sinusoidal_halves", "learned"] = "sinusoidal"  # halves: sines first
    max_positions: Annotated[int, Meta(ge=8, le=1 << 17)] = 1024
    first_position: NonNegativeInt = 0  # the row of the first token; RoBERTa's is 2
    segments: NonNegativeInt = 0
    scale_embeddings: bool = True  # by √width
    tie_embeddings: bool = True  # one table for the source, the target and the output layer
    output_bias: bool = False

    dropout: Share = 0.1  # on the embeddings and on each sublayer's output
    attention_dropout: Share = 0.0
    activation_dropout: Share = 0.0
    embedding_init: Literal["normal", "xavier"] = "normal"

    def __post_init__(self) -> None:
        if self.width % self.heads:
            fits = [n for n in range(1, 17) if self.width % n == 0]
            raise ValueError(
                f"model.width={self.width} cannot be split into model.heads={self.heads} equal parts; "
                f"set model.heads to a divisor, such as one of {fits}."
            )
