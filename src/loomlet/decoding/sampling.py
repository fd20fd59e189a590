"""Continuing prompts, greedily or by sampling. A waiting prompt joins as soon as a row is free.

With few rows, a step's time goes on reading the weights, and feeding a few more tokens is nearly free. So a row
that seems to be repeating earlier text also feeds what followed then, and keeps as much of that draft as it
would have chosen anyway. The output is the same with drafts and without.
"""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array, place_of, placed
from loomlet.config.generation import Sampling
from loomlet.packing import Ragged

from .stepper import Stepper

MOST_ROWS, MOST_TOKENS = 48, 16384  # decoded together, and held in the cache
JOINING_TOKENS = 1024  # of prompts, read together
FREE_TOKENS = 6  # fed in a step for little more than the time of one


class Continuation(Struct, eq=False):
    tokens: list[int]  # the prompt, and then what has been generated
    draws: NDArray[np.float32]  # a uniform number for each token that it may generate
    config: Sampling = field(default_factory=Sampling)
    unwanted: bool = False  # another thread sets this to drop it
    finish: str | None = None  # why it is over: "end" or "length", or what the caller sets to stop it
    start: int = 0  # the prompt's length
    followed: dict[tuple[int, ...], int] = field(default_factory=dict)  # a pair of tokens, and where it last ended
    indexed: int = 2

    def __post_init__(self) -> None:
        self.start = len(self.tokens)

    @property
    def generated(self) -> int:
        return len(self.tokens) - self.start

    def draft(self, most: int) -> list[int]:
        """What followed the last two tokens when they last occurred: a token for each one before them that matches."""
        if (most := min(most, len(self.draws) - self.generated - 1)) <= 0:
            return []
        tokens = self.tokens
        self.followed |= {(tokens[i - 2], tokens[i - 1]): i for i in range(self.indexed, len(tokens))}
        self.indexed = max(2, len(tokens))
        at = self.followed.get(tuple(tokens[-2:]), 0)
        matched = next(n for n in range(most + 3) if n in (at, most + 2) or tokens[at - 1 - n] != tokens[-1 - n])
        return (tokens[at : at + most] * most)[: max(0, matched - 2)]


Place = tuple[Continuation, list[int]]  # a continuation, and some of its draft


def continue_all(stepper: Stepper, waiting: deque[Continuation], end: int | None) -> Iterator[Continuation]:
    """Yields a continuation each time that it gains a token or is finished. More may be added to those waiting."""
    rows = list[Continuation]()
    stepper.clear()
    while waiting or rows:
        present, logits = len(rows), _join(stepper, rows, waiting)
        if not rows:
            continue
        if logits is None:
            spare = FREE_TOKENS // len(rows) - 1 if ops.engine().replays else 0
            drafts = {row: row.draft(spare) for row in rows}
            fed = Ragged.of([[row.tokens[-1], *draft] for row, draft in drafts.items()])
            logits = stepper.step(fed.ids, fed.lengths if any(drafts.values()) else None)
        else:
            drafts = {row: [] for row in rows[present:]}
        places = [(row, draft[:i]) for row, draft in drafts.items() for i in range(len(draft) + 1)]
        chosen = iter(_choose(logits, places, end))

        for row, draft in drafts.items():
            following = [next(chosen) for _ in range(len(draft) + 1)]
            for token, guess in zip(following, [*draft, None], strict=True):
                row.tokens += [] if token == end else [token]
                row.finish = "end" if token == end else "length" if row.generated == len(row.draws) else None
                yield row
                if row.finish or token != guess:
                    break
        stepper.rewind(stepper.past.lengths + 1 - np.array([len(row.tokens) for row in rows], np.int64))
        if len(going := [i for i, row in enumerate(rows) if not (row.finish or row.unwanted)]) < len(rows):
            stepper.select(np.array(going, np.int64))
            rows = [rows[i] for i in going]


def _join(stepper: Stepper, rows: list[Continuation], waiting: deque[Continuation]) -> Array | None:
    """Move some of those waiting to the rows, if there is room, and give their first logits.

    Samples of one prompt share its reading.
    """
    if not waiting:
        return None
    present, held = len(rows), sum(row.start + len(row.draws) for row in rows)
    prompts, parents = dict[tuple[int, ...], int](), list[int]()
    while waiting and len(rows) < MOST_ROWS and sum(map(len, prompts)) < JOINING_TOKENS:
        if waiting[0].unwanted:
            waiting.popleft()
            continue
        held += waiting[0].start + len(waiting[0].draws)
        if rows and held > MOST_TOKENS:
            break
        rows.append(waiting.popleft())
        parents.append(prompts.setdefault(tuple(rows[-1].tokens), len(prompts)))
    if not prompts:
        return None
    logits = stepper.join(Ragged.of(list(prompts)))
    stepper.select(np.append(np.arange(present), np.add(present, parents)))
    return logits[parents] if len(parents) > len(prompts) else logits


def _choose(logits: Array, places: list[Place], end: int | None) -> list[int]:
    """The next token at each place."""
    alike, chosen = defaultdict(list), dict[int, int]()
    for i, (row, _) in enumerate(places):
        alike[row.config.temperature, row.config.kept, row.config.top_p].append(i)
    for settings, group in alike.items():
        own = logits if len(alike) == 1 else logits[group]
        chosen.update(zip(group, _choose_alike(own, [places[i] for i in group], end, *settings), strict=True))
    return [chosen[i] for i in range(len(places))]


def _choose_alike(
    logits: Array, places: list[Place], end: int | None, temperature: float, kept: int, top_p: float
) -> list[int]:
    counts = [row.generated + len(drafted) for row, drafted in places]
    for i, (row, drafted) in enumerate(places):
        if (penalty := row.config.repetition_penalty) != 1:  # as in Keskar et al. 2019; a negative logit is multiplied
            seen = placed(np.array(list({*row.tokens, *drafted})), place_of(logits))
            logits[i, seen] = logits[i, seen].clip(min=0) / penalty + logits[i, seen].clip(max=0) * penalty
    if end is not None and (early := [i for i, (row, _) in enumerate(places) if counts[i] < row.config.min_tokens]):
        logits[early if len(early) < len(counts) else slice(None), end] = -np.inf
    if temperature < 1e-6:
        return ops.likeliest(logits, 1)[1].flatten().tolist()
    draws = np.array([row.draws[count] for (row, _), count in zip(places, counts, strict=True)])
    return ops.sample(logits, placed(draws, place_of(logits)), temperature, kept, top_p).tolist()
