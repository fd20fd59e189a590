"""A tag for each word, read at its first piece, and the entities that the tags spell."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate, islice
from typing import Any

import numpy as np

from loomlet.data.conll import Sentence
from loomlet.data.word_spans import PLAIN_WORDS, WORDS, Span, stretches

from .head import DIGITS, Head, Prediction, Texts, softmax
from .labels import Labels, merged_spellings, report_unknown
from .lessons import Lesson
from .scoring import Case, Scored, overlap_scores

Entity = tuple[int, int, str]  # its first word, its last word, and its type
Tagged = tuple[list[str], float]  # a tag for each word, and the probability of the least certain


def tag(head: Head, inputs: Sequence[Texts]) -> list[Prediction]:
    cuts = [[_words_in(head, text, *span) for span in stretches(text)] for (text,) in inputs]
    words = [[text[slice(*span)] for span in spans] for (text,), cut in zip(inputs, cuts, strict=True) for spans in cut]
    tagged, results = iter(_tagged(head, words)), []
    for (text,), cut in zip(inputs, cuts, strict=True):
        own = list(zip(cut, tagged, strict=False))
        found = [entity for spans, (tags, _) in own for entity in _spans(text, spans, entities(tags))]
        results.append(Prediction(found, min((sure for spans, (_, sure) in own if spans), default=0.0)))
    return results


def tag_sentences(head: Head, sentences: Sequence[Sentence]) -> list[Tagged]:
    """For text that is already split into words. Each gets the tag of its first part."""
    parts, edges = _parts(head, sentences)
    return [
        ([tags[at] for at in own[:-1]], sure) for own, (tags, sure) in zip(edges, _tagged(head, parts), strict=True)
    ]


def _words_in(head: Head, text: str, start: int, end: int) -> list[Span]:
    found = (PLAIN_WORDS if head.bundle.config.words else WORDS).pre_tokenize_str(text[start:end])
    return [(start + first, start + last) for _, (first, last) in found]


def _parts(head: Head, sentences: Sequence[Sentence]) -> tuple[list[list[str]], list[list[int]]]:
    """A file's words cut as `tag` cuts a text, so that both are read alike; and at which part each word starts."""
    parts, edges = [], []

    @cache
    def parts_of(word: str) -> list[str]:
        return [word[slice(*span)] for span in _words_in(head, f"{word} ", 0, len(word) + 1)] or [word]

    for sentence in sentences:
        cut = list(map(parts_of, sentence.words))
        parts.append([part for word in cut for part in word])
        edges.append([0, *accumulate(map(len, cut))])
    return parts, edges


def _windows(head: Head, words: Sequence[list[str]]) -> tuple[list[Any], list[Any], list[Any]]:
    """For each sentence: each word's first piece, those places in order, and the windows that want them."""
    encodings = head.bundle.vocabulary.tokenizer.encode_batch(list(map(" ".join, words)), add_special_tokens=False)
    firsts = [first_pieces(encoding.offsets, _places(own)) for encoding, own in zip(encodings, words, strict=True)]
    places = [sorted({place for place in pieces if place is not None}) for pieces in firsts]
    return firsts, places, [head.frame.around(each.ids, wanted) for each, wanted in zip(encodings, places, strict=True)]


def _tagged(head: Head, words: Sequence[list[str]]) -> list[Tagged]:
    firsts, places, windows = _windows(head, words)
    results: list[Tagged] = []
    for pieces, wanted, outputs in zip(firsts, places, head.read(windows), strict=True):
        if not outputs:
            results.append((["O"] * len(pieces), 0.0))
            continue
        probabilities = softmax(np.concatenate(outputs))
        at: dict[int | None, int] = dict(zip(wanted, probabilities.argmax(axis=1).tolist(), strict=True))
        tags = [head.config.labels[at[place]] if place in at else "O" for place in pieces]
        results.append((tags, round(float(probabilities.max(axis=1).min()), DIGITS)))
    return results


def first_pieces(offsets: Sequence[Span], words: Sequence[Span]) -> list[int | None]:
    """The place of each word's first token; None for a word that the tokenizer drops, such as a control code."""
    ends = [end for _, end in offsets]
    places = (bisect_right(ends, start) for start, _ in words)
    return [at if at < len(ends) and offsets[at][0] < end else None for at, (_, end) in zip(places, words, strict=True)]


def entities(tags: Sequence[str]) -> list[Entity]:
    """From IOB1, BIO, BIOES or BILOU, as conlleval reads them. A plain tag, such as NOUN, covers its one word."""
    found: list[Entity] = []
    continues = None  # the type that the next word may carry on
    for index, (role, kind) in enumerate(map(_parsed, tags)):
        if role in "IEL" and kind == continues:
            found[-1] = found[-1][0], index, kind
        elif role != "O":
            found.append((index, index, kind))
        continues = kind if role in "BI" else None
    return found


def references(head: Head, sentences: Sequence[Sentence]) -> list[list[Entity]]:
    """The entities in the file, under the model's names. The two need not share a scheme."""
    kinds = list(dict.fromkeys(kind for role, kind in map(_parsed, head.config.labels) if role != "O"))
    labels, types = Labels(head.config.labels, by_place=False), Labels(kinds, by_place=False)
    names = {tag: labels.find(tag) or tag for tag in {tag for sentence in sentences for tag in sentence.tags}}
    gold = [entities([names[tag] for tag in sentence.tags]) for sentence in sentences]
    gold = [[(first, last, types.find(kind) or kind) for first, last, kind in each] for each in gold]
    counts = Counter(kind for each in gold for _, _, kind in each)
    report_unknown(
        {kind: count for kind, count in counts.items() if kind not in kinds}, counts, kinds, sentences[0].path
    )
    return gold


def with_merged_types(*sides: list[Sentence]) -> list[list[Sentence]]:
    """Types that differ only in case get one spelling."""
    tags = [tag for side in sides for sentence in side for tag in sentence.tags if _parsed(tag)[1] != "entity"]
    kinds = merged_spellings([_parsed(tag)[1] for tag in tags])
    names = {tag: tag.removesuffix(kind := _parsed(tag)[1]) + kinds[kind] for tag in set(tags)}
    return [[each._replace(tags=[names.get(tag, tag) for tag in each.tags]) for each in side] for side in sides]


def label_names(sentences: Sequence[Sentence]) -> list[str]:
    """Entities are learnt in BIO, whatever the file's scheme; plain tags as they are."""
    tags = {tag for sentence in sentences for tag in sentence.tags}
    if all(_parsed(tag) in (("S", tag), ("O", "entity")) for tag in tags):
        return sorted(tags)
    kinds = sorted({kind for role, kind in map(_parsed, tags) if role != "O"})
    return ["O", *(f"{role}-{kind}" for kind in kinds for role in "BI")]


def lessons(head: Head, sentences: Sequence[Sentence], gold: list[list[Entity]]) -> list[Lesson]:
    numbers, found = {_parsed(label): i for i, label in enumerate(head.config.labels)}, []
    parts, starts = _parts(head, sentences)
    for right, edges, firsts, places, windows in zip(gold, starts, *_windows(head, parts), strict=True):
        tags = [numbers.get(("O", "entity"), 0)] * len(firsts)
        for index, begins, kind in _word_roles([(edges[a], edges[b + 1] - 1, kind) for a, b, kind in right]):
            tags[index] = numbers.get(("B" if begins else "I", kind), numbers.get(("S", kind), tags[index]))
        at = dict(zip(reversed(firsts), reversed(tags), strict=True))
        labels = (at[place] for place in places)
        found += [Lesson([[window]], list(islice(labels, len(window.wanted)))) for window in windows]
    return found


def score(_: Head, sentences: Sequence[Sentence], gold: list[list[Entity]], results: Sequence[Tagged]) -> Scored:
    cases, right_words = [], 0
    shared, given, wanted = Counter[str](), Counter[str](), Counter[str]()
    for sentence, right, (tags, confidence) in zip(sentences, gold, results, strict=True):
        text, words, found = " ".join(sentence.words), _places(sentence.words), entities(tags)
        both = set(right) & set(found)
        for counts, some in (shared, both), (given, found), (wanted, right):
            counts.update(kind for _, _, kind in some)
        right_words += len(tags) - len({index for index, *_ in _word_roles(right) ^ _word_roles(found)})
        merit = 2 * len(both) / (len(right) + len(found)) if right or found else 1.0
        result = Prediction(_spans(text, words, found), confidence)
        cases.append(Case((text,), _spans(text, words, right), result, merit))
    per_class = {
        kind: overlap_scores(shared[kind], given[kind], wanted[kind]) | {"examples": wanted[kind]}
        for kind in sorted(wanted + given)
    }
    accuracy = 100 * right_words / sum(len(sentence.words) for sentence in sentences)
    scores = overlap_scores(shared.total(), given.total(), wanted.total())
    return scores | {"accuracy": accuracy, "per_class": per_class}, cases


@lru_cache(1024)
def _parsed(tag: str) -> tuple[str, str]:
    """A tag's role in its entity, and the entity's type."""
    if match := re.fullmatch(r"([BIESLU])-(.+)|[BIO]", tag, re.IGNORECASE):
        return (match[1] or tag).upper(), match[2] or "entity"
    return "S", tag


def _word_roles(found: list[Entity]) -> set[tuple[int, bool, str]]:
    """BIO tags in effect, whatever the scheme was."""
    return {(index, index == first, kind) for first, last, kind in found for index in range(first, last + 1)}


def _places(words: Sequence[str]) -> list[Span]:
    ends = accumulate(len(word) + 1 for word in words)
    return [(end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]


def _spans(text: str, words: Sequence[Span], found: list[Entity]) -> list[dict[str, Any]]:
    bounds = ((words[first][0], words[last][1], kind) for first, last, kind in found)
    return [{"text": text[start:end], "start": start, "end": end, "label": kind} for start, end, kind in bounds]
