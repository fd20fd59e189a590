"""Holding out examples for validation, by group, so that no text is on both sides."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from loomlet.errors import LoomletError
from loomlet.messages import log

LEAST_GROUPS = 50  # for a score to mean much


def seeded_rank(text: str, seed: int) -> bytes:
    return hashlib.blake2b(f"{seed} {' '.join(text.split())}".encode(), digest_size=8).digest()


def hold_out[Item](
    items: Sequence[Item], group: Callable[[Item], str], classes: Callable[[Item], Iterable[Hashable]], seed: int
) -> tuple[list[Item], list[Item]]:
    """Training and validation items. At least half of a class stays in training; one with four examples is in both."""
    groups = defaultdict(list)
    for index, item in enumerate(items):
        groups[seeded_rank(group(item).casefold(), seed)].append(index)
    wanted = min(1000, max(1, len(items) // 20, min(200, len(items) * 15 // 100)))
    totals, taken, held = Counter(name for item in items for name in classes(item)), Counter[Hashable](), set[int]()
    more_groups = min(LEAST_GROUPS, len(groups) * 15 // 100)
    for _, members in sorted(groups.items()):
        counts = Counter(name for index in members for name in classes(items[index]))
        fits = all(2 * (taken[name] + count) <= totals[name] for name, count in counts.items())
        missing = any(totals[name] >= 4 and not taken[name] for name in counts)
        if (len(held) < wanted or more_groups > 0 or missing) and fits and 2 * (len(held) + len(members)) <= len(items):
            more_groups -= 1
            held.update(members)
            taken.update(counts)
    if not held:
        raise LoomletError("There are too few different examples to hold some out. Add data, or give --valid.")
    return [item for i, item in enumerate(items) if i not in held], [items[i] for i in sorted(held)]


def check_apart(valid: Sequence[str], train: Iterable[str]) -> None:
    """Warn of texts on both sides. Even published sets share a few, which is no matter."""
    if (seen := len({text.casefold() for text in valid}.intersection(map(str.casefold, train)))) > 0.1 * len(valid):
        log.warning("Validation texts that are also trained on, and so make the scores too good: %s.", f"{seen:,}")
