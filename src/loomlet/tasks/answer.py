"""The span of a passage that answers a question, by BERT's sliding windows."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loomlet.data.labelled import Example, listed
from loomlet.runtime.reading import Reading

from .head import DIGITS, Floats, Head, Prediction, Texts, softmax
from .scoring import Case, Scored, overlap_scores
from .windows import Frame, Tokens, parts

LENGTH, STEP, LONGEST_ANSWER = 384, 128, 30  # in tokens
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Window(NamedTuple):
    reading: Reading  # wants the first token, which stands for no answer, and then the passage
    start: int  # of its part of the passage
    central: Floats  # for each token of that part, 0 if no window gives it more context, and else -inf


def answer(head: Head, inputs: Sequence[Texts], *, abstain: float | None = None) -> list[Prediction]:
    """With `abstain`, the answer is empty where no answer beats the best span by more than that, in logits."""
    vocabulary, frame = head.bundle.vocabulary, replace(head.frame, length=min(head.frame.length, LENGTH))
    contexts = list(dict.fromkeys(context for _, context in inputs))
    encodings = vocabulary.tokenizer.encode_batch(contexts, add_special_tokens=False)
    passages = {context: (each.ids, each.offsets) for context, each in zip(contexts, encodings, strict=True)}
    questions = vocabulary.encode([question.strip() for question, _ in inputs])
    windows = [
        sliding_windows(frame, question, passages[context][0]) if question and context.strip() else []
        for question, (_, context) in zip(questions, inputs, strict=True)
    ]
    logits = head.read([[window.reading for window in each] for each in windows])
    return [
        _decode(context, passages[context][1], each, outputs, abstain)
        for (_, context), each, outputs in zip(inputs, windows, logits, strict=True)
    ]


def sliding_windows(frame: Frame, question: Tokens, passage: Tokens) -> list[Window]:
    """BERT cuts a question to 64 tokens. Here one that fills over half a window is asked in parts."""
    windows = []
    for part in parts(question, frame.pair_room // 2) if passage else []:
        room, before = frame.pair_room - len(part), len(frame.opening) + len(part) + len(frame.between)
        step = max(1, min(STEP, room // 2))
        starts = range(0, max(len(passage) - room, 0) + step, step)
        for start, central in zip(starts, _most_context(starts, room, len(passage)), strict=True):
            wanted = [0, *range(before, before + len(central))]
            reading = frame.pair(part, passage[start : start + room])._replace(wanted=wanted)
            windows.append(Window(reading, start, central))
    return windows


def _most_context(starts: range, room: int, tokens: int) -> list[Floats]:
    best, owner = np.full(tokens, -1.0), np.zeros(tokens, int)
    for start in starts:
        left = np.arange(min(room, tokens - start))
        context, here = np.minimum(left, left[::-1]) + 0.01 * len(left), slice(start, start + room)
        owner[here][context > best[here]] = start
        best[here] = np.maximum(best[here], context)
    return [np.where(owner[start : start + room] == start, 0.0, -np.inf) for start in starts]


def _decode(
    context: str, offsets: list[tuple[int, int]], windows: list[Window], outputs: list[Floats], abstain: float | None
) -> Prediction:
    if not windows:
        return _span(context, 0, 0, 0.0)
    found = [_best_span(window, logits) for window, logits in zip(windows, outputs, strict=True)]
    chosen = max(range(len(found)), key=lambda index: found[index][0])
    best, first, last = found[chosen]
    null = min(outputs, key=lambda logits: logits[0].sum())
    if abstain is not None and null[0].sum() - best > abstain:
        return _span(context, 0, 0, _probability(null, 0, 0))
    start, end = offsets[windows[chosen].start + first][0], offsets[windows[chosen].start + last][1]
    start = end - len(context[start:end].lstrip())  # some tokenizers count a word's space as part of it
    return _span(context, start, end, _probability(outputs[chosen], first + 1, last + 1))


def _best_span(window: Window, logits: Floats) -> tuple[float, int, int]:
    """Its score, first token and last token. Every span is tried, where BERT pairs the 20 best starts and ends."""
    ends = sliding_window_view(np.append(logits[1:, 1], [-np.inf] * (LONGEST_ANSWER - 1)), LONGEST_ANSWER)
    scores = (logits[1:, 0] + window.central)[:, None] + ends
    first, further = divmod(int(scores.argmax()), LONGEST_ANSWER)
    return float(scores[first, further]), first, first + further


def _probability(logits: Floats, first: int, last: int) -> float:
    return float(softmax(logits[:, 0])[first] * softmax(logits[:, 1])[last])


def _span(context: str, start: int, end: int, confidence: float) -> Prediction:
    return Prediction({"text": context[start:end], "start": start, "end": end}, round(confidence, DIGITS))


def references(_: Head, examples: Sequence[Example]) -> list[list[str]]:
    """The accepted answers to each question; only the empty one where there is none."""
    written = ((listed(example.label), example.label) for example in examples)
    return [[cell] if items is None else list(filter(_words, items)) or [""] for items, cell in written]


def score(_: Head, examples: Sequence[Example], gold: list[list[str]], results: Sequence[Prediction]) -> Scored:
    """SQuAD's scores."""
    cases, exact = [], 0
    for example, answers, result in zip(examples, gold, results, strict=True):
        found, accepted = _words(result.prediction["text"]), list(map(_words, answers))
        exact += found in accepted
        merit = max(_f1(found, words) for words in accepted)
        cases.append(Case(example.texts, list(dict.fromkeys(answers)), result, merit))
    return {"exact_match": 100 * exact / len(cases), "f1": 100 * sum(case.merit for case in cases) / len(cases)}, cases


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(NO_PUNCTUATION)).split()


def _f1(found: list[str], gold: list[str]) -> float:
    shared = (Counter(found) & Counter(gold)).total()
    return 1.0 if found == gold else overlap_scores(shared, len(found), len(gold))["f1"] / 100
