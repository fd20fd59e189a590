"""GPT and BERT: one stack, and heads on its last states."""

import torch
from torch import Tensor, nn

from loomlet import ops
from loomlet.config.heads import HeadConfig, StackConfig
from loomlet.config.model import ModelConfig

from .answer_network import AnswerNetwork
from .block import Context
from .elmo import WordSoftmax
from .layers import AddNorm, Linear
from .network import Network
from .stack import Stack
from .word_stack import WordStack


class LabelHead(nn.Module):
    def __init__(self, model: ModelConfig, head: HeadConfig) -> None:
        super().__init__()
        self.activation, self.dropout = head.hidden, head.dropout
        self.dense = Linear(model.width, model.width) if head.hidden else None
        self.out = Linear(model.width, head.outputs)

    def forward(self, states: Tensor) -> Tensor:
        states = self.dense(states, activation=self.activation) if self.dense else states
        return self.out(ops.drop(states, self.dropout), torch.float32)


class MaskedTokenHead(nn.Module):
    """What BERT puts between its last states and the output layer."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__()
        self.activation = model.activation
        self.dense = Linear(model.width, model.width)
        self.norm = AddNorm(model, 0.0, norm_first=True)

    def forward(self, states: Tensor) -> Tensor:
        return self.norm(None, self.dense(states, activation=self.activation))[1]


def _head(model: ModelConfig, head: HeadConfig) -> nn.Module:
    if head.kind == "lm":
        return nn.Identity()
    if head.kind == "elmo":
        return WordSoftmax(len(head.labels), model.width // 2)
    if head.reader == "san":
        return AnswerNetwork(model, head)
    return MaskedTokenHead(model) if head.kind == "masked_lm" else LabelHead(model, head)


class SingleStack(Network):
    def __init__(self, config: StackConfig) -> None:
        model, words = config.model, config.words
        width = words.elmo.character_width if words and words.elmo else model.width
        super().__init__(model, dict.fromkeys(["input", "output"], config.vocab_size), width)
        self.stack = WordStack(model, words) if words else Stack(model, model.layers, causal=config.causal)
        self.heads = nn.ModuleDict()  # its own way in would refuse a task called "type" or "items"
        self.heads._modules.update({name: _head(config.model, head) for name, head in config.heads.items()})

    def decode(
        self, ids: Tensor, context: Context, segments: Tensor | None = None, wanted: Tensor | None = None
    ) -> Tensor:
        """[T] -> the last states, [T, D], or those of the `wanted` tokens."""
        return self.stack(ids, self.table("input"), context, segments, wanted)

    def outputs(self, head: str, states: Tensor) -> Tensor:
        """[T, D] -> fp32 logits, over a head's labels or over the vocabulary."""
        layer = self.heads[head]
        return layer(states) if isinstance(layer, LabelHead) else self.logits(layer(states))
