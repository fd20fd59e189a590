"""What stands on a single stack: its heads, and how its states become one vector."""

from typing import Literal

from msgspec import field

from .model import ModelConfig
from .schema import PositiveFloat, PositiveInt, Section, Share
from .words import WordsConfig

Pooling = Literal["first", "mean", "max", "last"]


class Columns(Section, frozen=True, kw_only=True):
    """Where the training table kept its texts and labels: by name, or by number if it had no header."""

    text: tuple[str, ...]
    label: str
    choice: tuple[str, ...] = ()
    leaves_choices: bool = False  # the table had a further column of them, so any other table's is not read either
    header: bool
    width: PositiveInt


class HeadConfig(Section, frozen=True):
    kind: Literal[
        "lm", "masked_lm", "next_sentence", "elmo", "classify", "similarity", "rank", "choose", "tag", "answer"
    ]
    labels: tuple[str, ...] = ()  # of `classify`, `next_sentence`, `elmo` and `tag`, in the order of the outputs
    hidden: Literal["tanh", "relu"] | None = None  # a dense layer with this activation comes first
    multi_label: bool = False  # each label has a sigmoid of its own
    # How a whole text is read: at its first token (a causal model's last), as the mean over its tokens, or by SAN.
    reader: Literal["token", "mean", "san"] = "token"
    symmetric: bool = False  # a pair is read in both orders
    dropout: Share = 0.0
    window: PositiveInt | None = None  # the tokens that it was trained to read at once, if fewer than the positions

    temperature: PositiveFloat = 1.0  # divides the logits, to calibrate them
    scale: PositiveFloat = 1.0  # a similarity is output · scale + shift
    shift: float = 0.0
    abstain: float | None = None  # the margin for giving no answer
    longest_answer: PositiveInt = 30  # in tokens
    first_choice: Literal[0, 1] = 1  # its number in the training labels, for a file that leaves this open
    columns: Columns | None = None

    @property
    def may_rank(self) -> bool:
        """A published head with one output may be a reranker's. Its config does not say."""
        return self.kind == "similarity" and not self.columns

    @property
    def outputs(self) -> int:
        return {"similarity": 1, "rank": 1, "choose": 1, "answer": 2}.get(self.kind, len(self.labels))


class EmbeddingConfig(Section, frozen=True):
    pooling: Pooling = "mean"
    trained: bool = False  # to give sentence vectors
    normalise: bool = False  # to length 1
    window: PositiveInt | None = None  # the tokens that it was trained to read at once, if fewer than its positions


class StackConfig(Section, frozen=True):
    """A model of one stack, such as GPT or BERT."""

    model: ModelConfig
    causal: bool
    vocab_size: PositiveInt
    heads: dict[str, HeadConfig] = field(default_factory=dict)  # by `--task` name; the first is the default
    embedding: EmbeddingConfig = EmbeddingConfig()
    words: WordsConfig | None = None  # a model of whole words, in place of the blocks
