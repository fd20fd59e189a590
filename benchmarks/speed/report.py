"""A row's line of the table, and the evidence that all its contenders did the same work."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from contenders import PEERS, described
from race import Entry
from rows import Row
from tokenizers import Tokenizer

from loomlet.machine import processor

PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"
HEADER = "| Work with {} | Unit | Loomlet | The fastest peer | Ratio (range) |\n|---|---|---|---|---|\n"


@dataclass(frozen=True)
class Result:
    row: Row
    entries: list[Entry]  # Loomlet's is the first
    texts: Sequence[str] = ()
    tokenizer: Tokenizer | None = None
    peak_bytes: int | None = None

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]


def write_table(lines: list[str]) -> None:
    """The page has a table for processors with AVX-512, and one for those without."""
    header = HEADER.format("AVX-512" if processor().avx512 else "AVX2")
    table = header + "".join(f"{each}\n" for each in lines)
    page = re.sub(rf"{re.escape(header)}(\|.*\n)*", lambda _: table, PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")


def line(result: Result) -> str:
    """The ratio is taken round by round, since the machine's speed drifts between rounds."""
    ours, *peers = result.entries
    cells = [result.row.title, result.row.unit, _speed(result, ours), "", ""]
    if fastest := min(peers, key=lambda peer: peer.median, default=None):
        ratios = [theirs / own for own, theirs in zip(ours.seconds, fastest.seconds, strict=True)]
        cells[3] = f"{PEERS[fastest.name]} {_speed(result, fastest)}"
        cells[4] = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
    return f"| {' | '.join(cells)} |"


def _speed(result: Result, entry: Entry) -> str:
    count, seconds = len(result.texts), entry.median
    match result.row.unit:
        case "ms":
            value = 1000 * seconds / count
        case "texts/s":
            value = count / seconds
        case "tokens/s":
            value = count * result.row.job.tokens / seconds
        case "input tokens/s":
            value = sum(map(len, result.ids(result.texts))) / seconds
        case "trained tokens/s":
            value = 1 / seconds
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def details(result: Result) -> Iterator[str]:
    for entry in result.entries:
        facts = [_speed(result, entry), described(entry.setting)]
        if isinstance(entry.outputs[0], str):
            facts.append(f"{sum(map(len, result.ids(entry.outputs))):,} tokens out")
        if entry is not result.entries[0] and result.texts:
            facts.append(f"agreement: {_agreement(result, result.entries[0], entry)}")
        yield f"{PEERS.get(entry.name, 'Loomlet')}: {'; '.join(filter(None, facts))}"
    if result.peak_bytes:
        yield f"Loomlet's peak memory: {result.peak_bytes / 1e6:,.0f} MB"


def _agreement(result: Result, first: Entry, other: Entry) -> str:
    job, pairs = result.row.job, list(zip(first.outputs, other.outputs, strict=True))
    if job.sample:
        return "not expected: each draws its own random numbers"
    if job.task in ("predict", "embed"):  # an untrained head gives most texts one label, so the labels would say little
        gap = f"{statistics.mean(abs(a - b) for a, b in pairs):.4f} apart"
        return f"{gap}, correlation {statistics.correlation(first.outputs, other.outputs):.3f}" if pairs[2:] else gap
    shared = statistics.mean(_shared_start(*result.ids(list(pair))) for pair in pairs)
    return f"{statistics.mean(a == b for a, b in pairs):.0%} of texts; the first {shared:.1f} tokens on average"


def _shared_start(a: list[int], b: list[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
