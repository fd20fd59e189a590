"""GPT and BERT: one stack, and heads on its last states."""

from loomlet import ops
from loomlet.arrays import Array
from loomlet.config.heads import HeadConfig, StackConfig
from loomlet.config.model import ModelConfig

from .block import Context
from .layers import AddNorm, Linear
from .module import Module
from .network import Network
from .stack import Stack


class LabelHead(Module):
    def __init__(self, model: ModelConfig, head: HeadConfig) -> None:
        self.activation, self.dropout = head.hidden, head.dropout
        self.dense = Linear(model.width, model.width) if head.hidden else None
        self.out = Linear(model.width, head.outputs)

    def forward(self, states: Array) -> Array:
        states = self.dense(states, activation=self.activation) if self.dense else states
        return self.out(ops.drop(states, self.dropout), fp32=True)


class MaskedTokenHead(Module):
    """What BERT puts between its last states and the output layer."""

    def __init__(self, model: ModelConfig) -> None:
        self.activation = model.activation
        self.dense = Linear(model.width, model.width)
        self.norm = AddNorm(model, 0.0, norm_first=True)

    def forward(self, states: Array) -> Array:
        return self.norm(None, self.dense(states, activation=self.activation))[1]


class NoHead(Module):
    def forward(self, states: Array) -> Array:
        return states


def _head(model: ModelConfig, head: HeadConfig) -> Module:
    """Those that need PyTorch are imported when they are wanted."""
    if head.kind == "lm":
        return NoHead()
    if head.kind == "elmo":
        from .elmo import WordSoftmax

        return WordSoftmax(len(head.labels), model.width // 2)
    if head.reader == "san":
        from .answer_network import AnswerNetwork

        return AnswerNetwork(model, head)
    return MaskedTokenHead(model) if head.kind == "masked_lm" else LabelHead(model, head)


class SingleStack(Network):
    def __init__(self, config: StackConfig) -> None:
        model, words = config.model, config.words
        width = words.elmo.character_width if words and words.elmo else model.width
        super().__init__(model, dict.fromkeys(["input", "output"], config.vocab_size), width)
        if words:
            from .word_stack import WordStack
        self.stack = WordStack(model, words) if words else Stack(model, model.layers, causal=config.causal)
        self.heads = {name: _head(model, head) for name, head in config.heads.items()}

    def decode(self, ids: Array, context: Context, segments: Array | None = None, wanted: Array | None = None) -> Array:
        """[T] -> the last states, [T, D], or those of the `wanted` tokens."""
        return self.stack(ids, self.table("input"), context, segments, wanted)

    def outputs(self, head: str, states: Array) -> Array:
        """[T, D] -> fp32 logits, over a head's labels or over the vocabulary."""
        layer = self.heads[head]
        return layer(states) if isinstance(layer, LabelHead) else self.logits(layer(states))
