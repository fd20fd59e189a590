"""The results, as Markdown: speeds, the evidence that all contenders did the same work, and memory."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from contenders import PEERS, described
from race import Entry
from rows import Row
from tokenizers import Tokenizer

MB, HEADROOM_MB = 10**6, 600


@dataclass(frozen=True)
class Result:
    row: Row
    texts: list[str]
    available: int  # texts, of which these are the first
    tokenizer: Tokenizer
    ours: Entry | None
    peers: list[Entry]
    untuned: set[str]
    peak_bytes: int | None

    @property
    def entries(self) -> list[Entry]:
        return [self.ours, *self.peers] if self.ours else self.peers

    def ids(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]


def report(results: list[Result]) -> str:
    peers = [name for name in PEERS if any(peer.name == name for result in results for peer in result.peers)]
    tables = [
        _table(
            ["Work", "Texts", "Unit", "Loomlet", *map(PEERS.get, peers), "Ratio to the fastest (range)", "Target"],
            [_speeds(result, peers) for result in results],
        ),
        _table(
            ["Work", "Contender", "Setting", "Tokens in", "Tokens out, re-encoded", "Agreement with the first"],
            [line for result in results if result.row.peers for line in _checks(result)],
        ),
        _table(
            ["Work", "Loomlet's peak memory", f"Target: int8 weights + {HEADROOM_MB} MB, plus the key-value cache"],
            [_memory(result) for result in results if result.peak_bytes],
        ),
    ]
    return "\n\n".join(filter(None, tables))


def _table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines]) if lines else ""


def _speeds(result: Result, peers: list[str]) -> list[str]:
    row, count = result.row, len(result.texts)
    texts = f"{count:,}" if count == result.available else f"first {count:,} of {result.available:,}"
    speeds = {entry.name: _speed(result, entry.median) for entry in result.entries}
    cells = [speeds.get(name, "") for name in (row.ours, *peers)]
    return [row.title, texts, row.unit, *cells, _ratio(result), row.target]


def _speed(result: Result, seconds: float) -> str:
    count = len(result.texts)
    match result.row.unit:
        case "ms":
            value = 1000 * seconds / count
        case "texts/s":
            value = count / seconds
        case "tokens/s":
            value = count * result.row.job.tokens / seconds
        case "input tokens/s":
            value = sum(map(len, result.ids(result.texts))) / seconds
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratio(result: Result) -> str:
    """Round by round, since the machine's speed drifts between rounds."""
    if not (result.ours and result.peers):
        return ""
    fastest = min(result.peers, key=lambda peer: peer.median)
    ratios = [theirs / ours for ours, theirs in zip(result.ours.seconds, fastest.seconds, strict=True)]
    return f"**{statistics.median(ratios):.2f}×** ({min(ratios):.2f}–{max(ratios):.2f})"


def _checks(result: Result) -> Iterator[list[str]]:
    read = sum(map(len, result.ids(result.texts)))
    for entry in result.entries:
        first = result.entries[0]
        setting = described(entry.setting) + (" (not tuned)" if entry.name in result.untuned else "")
        written = "" if result.row.job.task == "predict" else f"{sum(map(len, result.ids(entry.outputs))):,}"
        agreement = "" if entry is first else _agreement(result, first, entry)
        title = result.row.title if entry is first else ""
        yield [title, PEERS.get(entry.name, "Loomlet"), setting, f"{read:,}", written, agreement]


def _agreement(result: Result, first: Entry, other: Entry) -> str:
    job, pairs = result.row.job, list(zip(first.outputs, other.outputs, strict=True))
    if job.sample:
        return "not expected: each draws its own random numbers"
    if job.task == "predict":  # an untrained head gives most texts one label, so the labels would say little
        gap = f"probabilities {statistics.mean(abs(a - b) for a, b in pairs):.4f} apart"
        return f"{gap}, correlation {statistics.correlation(first.outputs, other.outputs):.3f}" if pairs[2:] else gap
    shared = statistics.mean(_shared_start(*result.ids(list(pair))) for pair in pairs)
    return f"{statistics.mean(a == b for a, b in pairs):.0%} of texts; the first {shared:.1f} tokens on average"


def _shared_start(a: list[int], b: list[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _memory(result: Result) -> list[str]:
    weights = (result.ours.folder / "model.safetensors").stat().st_size / 4  # the file is in fp32
    return [result.row.title, f"{result.peak_bytes / MB:,.0f} MB", f"{weights / MB + HEADROOM_MB:,.0f} MB + cache"]
