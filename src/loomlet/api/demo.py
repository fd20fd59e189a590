"""A first run that needs no data and no network."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loomlet.data.phrases import phrase_pairs
from loomlet.messages import log

from .evaluation import evaluate
from .training import train

TRAINING, UNSEEN, SHOWN = 20_000, 500, 5


def demo(
    out: Path | None, minutes: float, device: str | None, precision: str | None, threads: int | None
) -> dict[str, Any]:
    """Train on made-up German sentences about numbers, dates and times, and translate unseen ones."""
    log.info("Teaching a translator German numbers, dates and times, from %s made-up sentences.", f"{TRAINING:,}")
    pairs = phrase_pairs(UNSEEN + TRAINING, seed=0)
    with TemporaryDirectory() as scratch:
        unseen, seen = Path(scratch, "unseen.tsv"), Path(scratch, "seen.tsv")
        for path, part in (unseen, pairs[:UNSEEN]), (seen, pairs[UNSEEN:]):
            path.write_text("".join(f"{german}\t{english}\n" for german, english in [("de", "en"), *part]), "utf-8")
        model = train(
            "translate",
            seen,
            out=out or Path(scratch, "model"),
            minutes=minutes,
            device=device,
            precision=precision,
            threads=threads,
        )
        scores = evaluate(model, unseen)
    samples = [{"input": de, "reference": en, "output": model.translate(de)} for de, en in pairs[:SHOWN]]
    return scores | {"samples": samples}
