"""Text in, translations out, and their scores."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from loomlet import ops
from loomlet.config.generation import Lengths
from loomlet.config.recipe import DecodingConfig
from loomlet.data.vocabulary import Vocabulary
from loomlet.decoding.beam import Hypothesis, beam_search
from loomlet.decoding.constraints import ban
from loomlet.decoding.stepper import Stepper
from loomlet.packing import Ragged
from loomlet.runtime.replay import borrowed
from loomlet.runtime.workers import by_length, each_batch
from loomlet.store.folder import Bundle

BATCH_ROWS = 240  # over all beams; more, and the logits leave the cache
FREE = Lengths()


@dataclass(frozen=True)
class Translation:
    text: str
    confidence: float  # the geometric mean of its tokens' probabilities
    flags: list[str]


def translate(
    bundle: Bundle, texts: Sequence[str], config: DecodingConfig, lengths: Lengths = FREE
) -> list[Translation]:
    """One translation for each text. Blank gives blank, and a text too long for the model goes in parts."""
    sources = bundle.source.encode([text if text.strip() else "" for text in texts])
    parts = [
        [bundle.source.source(part, ids) for part in _parts(ids, bundle.config.longest, bundle.source)]
        for ids in sources
    ]
    outputs = iter(_search(bundle, [part for text in parts for part in text], config, lengths))
    return [_join([next(outputs) for _ in text], bundle.target) for text in parts]


def _parts(ids: list[int], longest: int, vocabulary: Vocabulary) -> Iterator[list[int]]:
    """Into parts of like length, at spaces where there are any."""
    start = 0
    while start < len(ids):
        left = len(ids) - start
        end = start + math.ceil(left / math.ceil(left / longest))
        if end < len(ids):
            end = next((i for i in range(end, start, -1) if vocabulary.starts_word(ids[i])), end)
        yield ids[start:end]
        start = end


def _search(bundle: Bundle, sources: list[list[int]], config: DecodingConfig, lengths: Lengths) -> list[Hypothesis]:
    """Search in batches of like length, since those finish together."""
    start, end, positions = bundle.target.start, bundle.target.end, bundle.config.model.max_positions
    assert start is not None and end is not None
    constraints = ban(bundle.target.unwritable), ban([end], until=max(lengths.min_tokens, 1))

    def search(chosen: list[int]) -> Iterable[tuple[int, Hypothesis]]:
        batch = Ragged.of([sources[i] for i in chosen])
        caps = np.maximum(batch.lengths + np.maximum(batch.lengths, 50), lengths.min_tokens + 1)
        caps = np.minimum(np.full_like(caps, lengths.max_tokens) if lengths.max_tokens else caps, positions)
        with borrowed(bundle.network, Stepper) as stepper:
            return zip(chosen, beam_search(stepper, batch, caps, start, end, config, constraints), strict=True)

    rows = BATCH_ROWS * (1 if ops.engine().replays else 2) // config.beam
    found = dict(chain.from_iterable(each_batch(search, by_length(list(map(len, sources)), 32 * rows, rows))))
    return [found[i] for i in range(len(sources))]


def _join(parts: list[Hypothesis], vocabulary: Vocabulary) -> Translation:
    text = " ".join(vocabulary.decode(part.tokens) for part in parts)
    tokens = sum(len(part.tokens) + part.finished for part in parts)
    confidence = math.exp(sum(part.log_probability for part in parts) / max(tokens, 1))
    flags = [] if all(part.finished for part in parts) else ["length_cap"]
    return Translation(" ".join(text.splitlines()), round(confidence, 4), flags)
