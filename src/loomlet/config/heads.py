"""What stands on a single stack: its heads, and how its states become one vector."""

from typing import Literal

from pydantic import Field, PositiveInt

from .model import ModelConfig
from .schema import Section

Pooling = Literal["first", "mean", "max", "last"]


class HeadConfig(Section):
    """`classify`, `similarity` and `next_sentence` read one token: the first, or a causal model's last."""

    kind: Literal["lm", "masked_lm", "next_sentence", "classify", "similarity", "tag", "answer"]
    labels: tuple[str, ...] = ()  # of `classify`, `next_sentence` and `tag`, in the order of the outputs
    hidden: Literal["tanh", "relu"] | None = None  # a dense layer with this activation comes first
    multi_label: bool = False  # each label has a sigmoid of its own

    @property
    def outputs(self) -> int:
        return {"similarity": 1, "answer": 2}.get(self.kind, len(self.labels))


class EmbeddingConfig(Section):
    pooling: Pooling = "mean"
    normalise: bool = False  # to length 1
    window: PositiveInt | None = None  # the tokens that it was trained to read at once, if fewer than its positions


class StackConfig(Section):
    """A model of one stack, such as GPT or BERT."""

    model: ModelConfig
    causal: bool
    vocab_size: PositiveInt
    heads: dict[str, HeadConfig] = Field(default_factory=dict)  # by `--task` name; the first is the default
    embedding: EmbeddingConfig = EmbeddingConfig()
