"""Text in, translations out, and their scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loomlet.config.recipe import DecodingConfig
from loomlet.data.vocabulary import EOS, SOS, Vocabulary
from loomlet.decoding.beam import Hypothesis, beam_search
from loomlet.decoding.stepper import Stepper, ban, ban_first
from loomlet.packing import Ragged
from loomlet.store.folder import Bundle

BATCH_ROWS, BATCH_TOKENS = 512, 16384  # at most, over all beams


@dataclass(frozen=True)
class Translation:
    text: str
    confidence: float  # the geometric mean of its tokens' probabilities
    flags: list[str]


def translate(bundle: Bundle, texts: Sequence[str], config: DecodingConfig) -> list[Translation]:
    """One translation for each text. Blank gives blank, and a text too long for the model goes in parts."""
    sources = bundle.source.encode([text if text.strip() else "" for text in texts])
    parts = [list(_parts(ids, bundle.config.longest, bundle.source)) for ids in sources]
    outputs = iter(_search(bundle, [part for text in parts for part in text], config))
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


def _search(bundle: Bundle, sources: list[list[int]], config: DecodingConfig) -> list[Hypothesis]:
    """Search in batches of like length, since those finish together."""
    stepper = Stepper(bundle.network, [ban(bundle.target.unwritable), ban_first(EOS)])
    waiting, found = sorted(range(len(sources)), key=lambda i: -len(sources[i])), dict[int, Hypothesis]()
    while waiting:
        size = max(1, min(BATCH_ROWS, BATCH_TOKENS // len(sources[waiting[0]])) // config.beam)
        chosen, waiting = waiting[:size], waiting[size:]
        batch = Ragged.of([sources[i] for i in chosen])
        caps = np.minimum(batch.lengths + np.maximum(batch.lengths, 50), bundle.config.model.max_positions)
        found.update(zip(chosen, beam_search(stepper, batch, caps, SOS, EOS, config), strict=True))
    return [found[i] for i in range(len(sources))]


def _join(parts: list[Hypothesis], vocabulary: Vocabulary) -> Translation:
    text = " ".join(vocabulary.decode(part.tokens) for part in parts)
    tokens = sum(len(part.tokens) + part.finished for part in parts)
    confidence = math.exp(sum(part.log_probability for part in parts) / max(tokens, 1))
    flags = [] if all(part.finished for part in parts) else ["length_cap"]
    return Translation(" ".join(text.splitlines()), round(confidence, 4), flags)
