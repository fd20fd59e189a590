"""Prompts in, text out, a piece at a time."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from loomlet.config.generation import Sampling
from loomlet.data.vocabulary import Vocabulary
from loomlet.decoding.sampling import Continuation, continue_all
from loomlet.decoding.stepper import Stepper
from loomlet.errors import LoomletError
from loomlet.runtime.replay import borrowed
from loomlet.store.bundles import StackBundle

USUAL_TOKENS = 128  # generated, unless the user says or the context ends first


class Generation:
    """A continuation's text so far. It never ends inside a character, nor in what may become a stop string."""

    def __init__(self, continuation: Continuation, vocabulary: Vocabulary, stops: Sequence[str]) -> None:
        self.continuation, self.tokenizer, self.stops = continuation, vocabulary.tokenizer, stops
        self.text, self.held = "", ""
        self.anchor, self.decoded = continuation.start - 1, continuation.start

    @property
    def finish(self) -> str | None:
        return self.continuation.finish

    def advance(self) -> str:
        """Take in the new tokens, and give the piece by which the text grew."""
        # A token's text can depend on the one before, so each is decoded after some that already were.
        tokens = self.continuation.tokens
        known, whole = (self.tokenizer.decode(tokens[self.anchor : end]) for end in (self.decoded, None))
        if self.finish or not whole.endswith("\N{REPLACEMENT CHARACTER}"):
            self.held += whole[len(known) :].rstrip("\N{REPLACEMENT CHARACTER}")
            self.anchor, self.decoded = self.decoded, len(tokens)
        ready = len(self.held)
        if found := [self.held.index(stop) for stop in self.stops if stop in self.held]:
            ready, self.continuation.finish = min(found), "stop"
        elif self.stops and not self.finish:
            ready = next(i for i in range(ready + 1) if any(stop.startswith(self.held[i:]) for stop in self.stops))
        piece, self.held = self.held[:ready], self.held[ready:]
        self.text += piece
        return piece


def begin(bundle: StackBundle, prompts: Sequence[str], config: Sampling, samples: int = 1) -> list[Generation]:
    """`samples` generations for each prompt, none of them started. Every prompt is checked first."""
    generations = []
    for prompt, ids in zip(prompts, bundle.vocabulary.encode(prompts), strict=True):
        ids = ids or opening(bundle)
        limit = _limit(prompt, len(ids), bundle.config.model.max_positions, config)
        for sample in range(samples):  # with a seed, the draws depend on nothing else in the batch
            rng = np.random.default_rng(None if config.seed is None else [config.seed, sample, len(ids), *ids])
            continuation = Continuation(list(ids), rng.random(limit, np.float32), config)
            generations.append(Generation(continuation, bundle.vocabulary, config.stop))
    return generations


def pieces(bundle: StackBundle, generations: Sequence[Generation]) -> Iterator[str]:
    """Run the generations to their ends, yielding each piece of text as it is added."""
    owners = {generation.continuation: generation for generation in generations}
    with borrowed(bundle.network, Stepper) as stepper:
        for continuation in continue_all(stepper, deque(owners), bundle.vocabulary.end):
            if piece := owners[continuation].advance():
                yield piece


def opening(bundle: StackBundle) -> list[int]:
    """What stands in for an empty prompt."""
    if bundle.vocabulary.start is None:
        raise LoomletError("The prompt is empty, and this model has no token to start a text with. Give it a word.")
    return [bundle.vocabulary.start]


def _limit(prompt: str, length: int, context: int, config: Sampling) -> int:
    room, asked = context - length, config.max_tokens or config.min_tokens
    if room < max(asked, 1):
        fix = f"Shorten it, or ask for at most {room:,} tokens." if room > 0 else "Shorten it."
        raise LoomletError(
            f"The prompt {prompt[:40]!r} has {length:,} tokens, and the model's context holds {context:,}, "
            f"with the {max(asked, 1):,} to be generated. {fix}"
        )
    return config.max_tokens or min(room, max(USUAL_TOKENS, config.min_tokens))
