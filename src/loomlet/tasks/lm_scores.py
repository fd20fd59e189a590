"""How well a language model predicts text: perplexity, last words, and the likelihood of given continuations."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from loomlet import ops
from loomlet.arrays import placed
from loomlet.decoding.scoring import token_scores
from loomlet.errors import LoomletError
from loomlet.progress import progress
from loomlet.runtime.reading import Outputs, Reading, read
from loomlet.store.bundles import StackBundle

from . import Scores
from .generating import opening

WINDOWS = 32  # scored between two reports of progress


class Span(NamedTuple):
    """Tokens, of which those from `first` on are to be predicted."""

    ids: list[int]
    first: int


class Likelihood(NamedTuple):
    log_probability: float
    guesses: list[int]  # the likeliest token at each place, if asked for


def span_likelihoods(bundle: StackBundle, spans: Sequence[Span], *, guess: bool = False) -> list[Likelihood]:
    def score(index: int, states: Outputs) -> Likelihood:
        labels = np.array(spans[index].ids[spans[index].first :])
        scores, guesses = token_scores(bundle.network, placed(states, ops.engine().place), labels, guess=guess)
        return Likelihood(float(scores.sum()), guesses.tolist())

    return read(
        bundle.network, [Reading(ids[:-1], None, range(first - 1, len(ids) - 1)) for ids, first in spans], None, score
    )


def continuation_spans(bundle: StackBundle, pairs: Sequence[tuple[str, str]]) -> list[Span]:
    """For each prompt and its continuation. They are tokenised together, as the model would meet them."""
    vocabulary, context, spans = bundle.vocabulary, bundle.config.model.max_positions, []
    prompts, wholes = vocabulary.encode([p.rstrip() for p, _ in pairs]), vocabulary.encode([p + c for p, c in pairs])
    for (text, rest), prompt, ids in zip(pairs, prompts, wholes, strict=True):
        shared = next((i for i, (a, b) in enumerate(zip(prompt, ids, strict=False)) if a != b), len(prompt))
        spans.append(Span(ids, shared) if shared else Span(opening(bundle) + ids, 1))
        if shared >= len(ids):
            raise LoomletError(f"There is nothing to score after {text[-40:]!r}: the continuation is empty.")
        if len(spans[-1].ids) > context + 1:
            raise LoomletError(
                f"{(text + rest)[:40]!r} has {len(ids):,} tokens, and the context holds {context:,}. Shorten it."
            )
    return spans


def language_model_scores(
    bundle: StackBundle, documents: Iterable[str], *, stride: int | None, last_word: bool, examples: int
) -> Scores:
    if last_word and stride:
        raise LoomletError("--stride is for perplexity, and --last-word reads each passage whole. Give one of them.")
    if last_word:
        return _last_words(bundle, list(documents), examples)
    context = bundle.config.model.max_positions
    if stride is not None and not 0 < stride <= context:
        raise LoomletError(f"--stride cannot be {stride}: the model's context is {context:,}. Give 1 to {context}.")
    return _perplexity(bundle, documents, stride or context, examples)


def _windows(ids: list[int], context: int, stride: int) -> Iterator[Span]:
    """Every token but the first is predicted once, in the first window that can."""
    start, first = 0, 1
    while first < len(ids):
        yield Span(ids[start : start + context + 1], first - start)
        start, first = start + stride, start + context + 1


def _perplexity(bundle: StackBundle, documents: Iterable[str], stride: int, examples: int) -> Scores:
    loss, tokens, words, size, count, cases = 0.0, 0, 0, 0, 0, list[Scores]()
    with progress("Scoring") as show:
        for texts in batched(documents, 256):
            encodings, losses = (
                bundle.vocabulary.tokenizer.encode_batch(texts, add_special_tokens=False),
                [0.0] * len(texts),
            )
            context = bundle.config.model.max_positions
            windows = ((i, span) for i, each in enumerate(encodings) for span in _windows(each.ids, context, stride))
            for part in batched(windows, WINDOWS * (1 if len(texts) < 256 else 8)):
                for (i, span), found in zip(part, span_likelihoods(bundle, [span for _, span in part]), strict=True):
                    losses[i] -= found.log_probability
                    tokens += len(span.ids) - span.first
                show(None, f"{tokens:,} tokens")
            for text, encoding, its_loss in zip(texts, encodings, losses, strict=True):
                if len(encoding) > 1:
                    scored = text[encoding.token_to_chars(1)[0] :]  # type: ignore[index]
                    words, size = words + len(scored.split()) + scored.count("\n"), size + len(scored.encode())
                    loss, count = loss + its_loss, count + 1
                    cases.append({"input": text[:200], "perplexity": math.exp(its_loss / (len(encoding) - 1))})
            cases.sort(key=lambda case: case["perplexity"])
            del cases[examples : max(examples, len(cases) - examples)]
    if not tokens:
        raise LoomletError("There is nothing to score: no document has two tokens or more.")
    scores = {
        "perplexity": math.exp(loss / tokens),
        "word_perplexity": math.exp(min(loss / max(words, 1), 700)),  # a text with no spaces would overflow
        "bits_per_byte": loss / math.log(2) / size,
        "loss": loss / tokens,
        "tokens": tokens,
        "stride": stride,
        "examples": count,
    }
    return scores | _extremes(cases, examples)


def _last_words(bundle: StackBundle, passages: list[str], examples: int) -> Scores:
    """LAMBADA's measure: a word is right if each of its tokens is the likeliest."""
    pairs = [(split[1], split[2]) for text in passages if (split := re.fullmatch(r"(?s)(.+)( [^ ]+)", text.strip()))]
    if len(pairs) < len(passages) or not pairs:
        raise LoomletError("--last-word needs passages of two words or more, each on a line or in a JSON line.")
    cases, right = list[Scores](), 0
    with progress("Scoring") as show:
        for part in batched(pairs, 8 * WINDOWS):
            spans = continuation_spans(bundle, part)
            for (prompt, word), span, found in zip(
                part, spans, span_likelihoods(bundle, spans, guess=True), strict=True
            ):
                right += found.guesses == span.ids[span.first :]
                output = bundle.vocabulary.decode(found.guesses)
                cases.append(
                    {"input": prompt, "reference": word.strip(), "output": output, "loss": -found.log_probability}
                )
            show(len(cases) / len(pairs), f"{len(cases):,} passages")
    cases.sort(key=lambda case: case["loss"])
    perplexity = math.exp(min(math.fsum(case["loss"] for case in cases) / len(cases), 700))
    return {"accuracy": 100 * right / len(cases), "perplexity": perplexity, "examples": len(cases)} | _extremes(
        cases, examples
    )


def _extremes(cases: list[Scores], count: int) -> Scores:
    return {"best": cases[:count], "worst": cases[::-1][:count]} if count else {}
