"""Text in, translations out, and their scores."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from loomlet import ops
from loomlet.config.generation import Lengths
from loomlet.config.recipe import DecodingConfig
from loomlet.data.vocabulary import Vocabulary
from loomlet.decoding.beam import Hypothesis, beam_search
from loomlet.decoding.constraints import ban
from loomlet.decoding.recurrent_stepper import RecurrentStepper
from loomlet.decoding.stepper import Stepper
from loomlet.packing import Ragged
from loomlet.runtime.replay import borrowed
from loomlet.runtime.workers import by_length, each_batch
from loomlet.store.folder import Bundle

BATCH_ROWS = 240  # over all beams; more, and the logits leave the cache
FREE = Lengths()
Written = tuple[str, Hypothesis]


@dataclass(frozen=True)
class Translation:
    text: str
    confidence: float  # the geometric mean of its tokens' probabilities
    flags: list[str]


def translate(
    bundle: Bundle, texts: Sequence[str], config: DecodingConfig, lengths: Lengths = FREE
) -> list[Translation]:
    """One translation for each text. Blank gives blank, and a text too long for the model goes in parts."""
    source, longest = bundle.source, bundle.config.longest
    encoded = source.encode([text if text.strip() else "" for text in texts])
    parts = [[ids] if 0 < len(ids) <= longest else list(_parts(ids, longest, source)) for ids in encoded]
    framed = [source.source(part, ids) for ids, text in zip(encoded, parts, strict=True) for part in text]
    outputs = iter(_search(bundle, framed, config, lengths))
    return [_join(islice(outputs, len(text))) for text in parts]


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


def _search(bundle: Bundle, sources: list[list[int]], config: DecodingConfig, lengths: Lengths) -> list[Written]:
    """Search in batches of like length, since those finish together."""
    start, end, positions = bundle.target.start, bundle.target.end, bundle.config.model.max_positions
    assert start is not None and end is not None
    constraints = ban(bundle.target.unwritable), ban([end], until=max(lengths.min_tokens, 1))
    kind: Any = RecurrentStepper if bundle.config.model.recurrent else Stepper

    def search(chosen: list[int]) -> Iterable[tuple[int, Written]]:
        batch = Ragged.of([sources[i] for i in chosen])
        caps = np.maximum(batch.lengths + np.maximum(batch.lengths, 50), lengths.min_tokens + 1)
        caps = np.minimum(np.full_like(caps, lengths.max_tokens) if lengths.max_tokens else caps, positions)
        with borrowed(bundle.network, kind) as stepper:
            best = beam_search(stepper, batch, caps, start, end, config, constraints)
        return zip(chosen, [(bundle.target.decode(each.tokens), each) for each in best], strict=True)

    rows = BATCH_ROWS * (1 if ops.engine().replays else 2) // config.beam
    found = dict(chain.from_iterable(each_batch(search, by_length(list(map(len, sources)), 32 * rows, rows))))
    return [found[i] for i in range(len(sources))]


def _join(parts: Iterable[Written]) -> Translation:
    lines, log_probability, tokens, flags = list[str](), 0.0, 0, list[str]()
    for text, found in parts:
        lines += text.splitlines()
        log_probability += found.log_probability
        tokens += len(found.tokens) + found.finished
        flags = flags if found.finished else ["length_cap"]
    return Translation(" ".join(lines), round(math.exp(log_probability / max(tokens, 1)), 4), flags)
