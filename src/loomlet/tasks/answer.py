"""The span of a passage that answers a question, by BERT's sliding windows."""

import math
import re
import string
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from copy import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loomlet.data.labelled import Example
from loomlet.data.table_formats import listed
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.runtime.reading import Reading

from .head import DIGITS, Floats, Head, Prediction, Texts, softmax
from .lessons import Lesson
from .scoring import Case, Scored, overlap_scores
from .windows import Frame, Tokens, parts

LENGTH, STEP = 384, 128  # in tokens
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Window(NamedTuple):
    reading: Reading  # wants the first token, which stands for no answer, and then the passage
    start: int  # of its part of the passage
    central: Floats  # for each token of that part, 0 if no window gives it more context, and else -inf


class Candidate(NamedTuple):
    span: Prediction
    empty: Prediction
    lead: float  # of no answer over that span, in logits


def answer(head: Head, inputs: Sequence[Texts], *, abstain: float | None = None) -> list[Prediction]:
    """With a margin to `abstain` by, the answer is empty where no answer beats the best span by more than that."""
    margin = next(each for each in (abstain, head.config.abstain, math.inf) if each is not None)
    return [found.empty if found.lead > margin else found.span for found in _candidates(head, inputs)]


def _windows(head: Head, inputs: Sequence[Texts]) -> tuple[list[list[tuple[int, int]]], list[list[Window]]]:
    """For each input, the characters of its passage's tokens, and its windows."""
    vocabulary, frame = head.bundle.vocabulary, replace(head.frame, length=min(head.frame.length, LENGTH))
    contexts = list(dict.fromkeys(context for _, context in inputs))
    encodings = vocabulary.tokenizer.encode_batch(contexts, add_special_tokens=False)
    passages = {context: (each.ids, each.offsets) for context, each in zip(contexts, encodings, strict=True)}
    questions = vocabulary.encode([question.strip() for question, _ in inputs])
    return [passages[context][1] for _, context in inputs], [
        sliding_windows(frame, question, passages[context][0]) if question and context.strip() else []
        for question, (_, context) in zip(questions, inputs, strict=True)
    ]


def _candidates(head: Head, inputs: Sequence[Texts]) -> list[Candidate]:
    offsets, windows = _windows(head, inputs)
    logits = head.read([[window.reading for window in each] for each in windows])
    decode = partial(_decode, head.config.longest_answer)
    return list(map(decode, (context for _, context in inputs), offsets, windows, logits, strict=True))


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
    longest: int, context: str, offsets: list[tuple[int, int]], windows: list[Window], outputs: list[Floats]
) -> Candidate:
    if not windows:
        return Candidate(_span(context, 0, 0, 0.0), _span(context, 0, 0, 0.0), 0.0)
    found = [_best_span(window, logits, longest) for window, logits in zip(windows, outputs, strict=True)]
    chosen = max(range(len(found)), key=lambda index: found[index][0])
    best, first, last = found[chosen]
    null = min(outputs, key=lambda logits: logits[0].sum())
    start, end = offsets[windows[chosen].start + first][0], offsets[windows[chosen].start + last][1]
    start = end - len(context[start:end].lstrip())  # some tokenizers count a word's space as part of it
    span = _span(context, start, end, _probability(outputs[chosen], first + 1, last + 1))
    return Candidate(span, _span(context, 0, 0, _probability(null, 0, 0)), float(null[0].sum() - best))


def _best_span(window: Window, logits: Floats, longest: int) -> tuple[float, int, int]:
    """Its score, first token and last token. Every span is tried, where BERT pairs the 20 best starts and ends."""
    ends = sliding_window_view(np.append(logits[1:, 1], [-np.inf] * (longest - 1)), longest)
    scores = (logits[1:, 0] + window.central)[:, None] + ends
    first, further = divmod(int(scores.argmax()), longest)
    return float(scores[first, further]), first, first + further


def _probability(logits: Floats, first: int, last: int) -> float:
    return float(softmax(logits[:, 0])[first] * softmax(logits[:, 1])[last])


def _span(context: str, start: int, end: int, confidence: float) -> Prediction:
    return Prediction({"text": context[start:end], "start": start, "end": end}, round(confidence, DIGITS))


def references(_: Head | None, examples: Sequence[Example]) -> list[list[str]]:
    """The accepted answers to each question; only the empty one where there is none."""
    gold = [[x.label] if (items := listed(x.label)) is None else _accepted(items) for x in examples]
    given = [(example, words) for example, (first, *_) in zip(examples, gold, strict=True) if (words := _words(first))]
    if given and not any(" ".join(words) in " ".join(_words(example.texts[1])) for example, words in given):
        raise LoomletError(
            f"No answer in {given[0][0].path} is in its context; the first is {given[0][0].label[:60]!r}. "
            "Check --text and --label, and write each answer as its text or as a JSON list of texts."
        )
    return gold


def longest_answer(vocabulary: Vocabulary, examples: Sequence[Example]) -> int:
    """The tokens to allow. A few very long answers are not worth the wrong ones that room for them brings."""
    lengths = list(map(len, vocabulary.encode([first for first, *_ in references(None, examples)])))
    return min(LENGTH, math.ceil(1.25 * np.quantile(lengths, 0.99)))


def _accepted(answers: list[str]) -> list[str]:
    """SQuAD's scores pass over one that is only an article, but "A" may be all that there is to learn."""
    return list(filter(_words, answers)) or list(filter(str.strip, answers)) or [""]


def lessons(head: Head, examples: Sequence[Example], gold: list[list[str]]) -> list[Lesson]:
    """One for each window. A window without the whole answer points at its first token."""
    found, lost = [], 0
    for example, (text, *_), offsets, windows in zip(
        examples, gold, *_windows(head, [each.texts for each in examples]), strict=True
    ):
        first = last = -1
        if text:
            if not (span := _located(text, example)):
                lost += 1
                continue
            first = bisect_right(offsets, span[0], key=lambda each: each[1])
            last = bisect_left(offsets, (span[1], 0)) - 1
        for reading, start, central in windows:
            inside = start <= first <= last < start + len(central)
            found.append(Lesson([[reading]], (first - start + 1, last - start + 1) if inside else (0, 0)))
    if lost:
        log.warning("Questions whose answer is not in their context, and which cannot be learnt from: %s.", f"{lost:,}")
    return found


def _located(text: str, example: Example) -> tuple[int, int] | None:
    """Where the answer is: nearest the stated start; or else at its first occurrence, as whole words if it has one."""
    exact, context = re.escape(text.strip()), example.texts[1]
    for pattern in [rf"(?<!\w){exact}(?!\w)"] * (not example.start) + [exact, f"(?i){exact}"]:
        if spans := [match.span() for match in re.finditer(pattern, context)]:
            return min(spans, key=lambda span: abs(span[0] - example.start))
    return None


def best_margin(head: Head, examples: Sequence[Example], gold: list[list[str]]) -> float:
    """The margin for abstaining that gives these questions the best F1."""
    found = _candidates(head, [example.texts for example in examples])
    spans = score(head, examples, gold, [each.span for each in found])[1]
    empties = score(head, examples, gold, [each.empty for each in found])[1]
    order = np.argsort([each.lead for each in found])
    gains = np.cumsum([0.0] + [spans[i].merit - empties[i].merit for i in order])  # of answering the first so many
    leads = [found[order[0]].lead - 1, *(found[i].lead for i in order), found[order[-1]].lead + 1]
    return round((leads[gains.argmax()] + leads[gains.argmax() + 1]) / 2, 3)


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
