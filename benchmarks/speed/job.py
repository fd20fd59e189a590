"""The work of a row. A peer's command imports this, so it imports next to nothing."""

from typing import Literal, NamedTuple

BEAM, TOP_K = 4, 40
CALIBRATION = "calibration.txt"  # beside an encoder, for peers that quantise from examples
PIECES, STEP_TOKENS, PAIRS = 8192, 4096, 32  # in training; the last is a step of fine-tuning


class Job(NamedTuple):
    """What every contender in a row must do with the texts."""

    task: Literal["translate", "generate", "predict", "embed", "train"]
    model: str  # see models.py; or what is trained: lm, masked-lm, elmo, lstm or classify
    tokens: int | None = None  # write exactly this many
    sample: bool = False  # from the top k, at temperature 1; or else greedily
    singly: bool = False  # one call for each text; or else one for them all
    split: bool = False  # the texts have many sentences
    via: Literal["python", "command", "http"] = "python"
    threads: int = 2
    avx2: bool = False  # and no later instructions
    shape: tuple[int, int, int, int] = (0, 0, 0, 0)  # to train: blocks, width, heads and a sequence's length
    steps: int = 0  # of a peer's training
