"""BERT's two pre-training tasks, made from documents with a fixed seed, and a model's scores on them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from torch import Tensor

from loomlet.data.token_cache import in_lists
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.progress import Show
from loomlet.runtime.reading import read

from . import Scores
from .classify import sequence_logits
from .fill import mask_of, token_text
from .head import DIGITS, Head, Prediction, softmax
from .scoring import Case, with_extremes
from .windows import Tokens, parts

LENGTH, MASKED_SHARE, GROUP = 128, 0.15, 512  # GROUP: passages read together, and drawn from for false continuations
SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？])|(?<=\S)(?=\s*?\n)")


class Passage(NamedTuple):
    """Consecutive sentences that fit one window."""

    document: int
    sentences: list[Tokens]

    @property
    def ids(self) -> Tokens:
        return list(chain.from_iterable(self.sentences))


def passages(vocabulary: Vocabulary, documents: Iterable[str], room: int) -> Iterator[Passage]:
    for number, document in enumerate(documents):
        gathered, length = list[Tokens](), 0
        encoded = chain.from_iterable(map(vocabulary.encode, in_lists(SENTENCE_END.split(document.strip()), 4096)))
        for sentence in (part for ids in encoded if ids for part in parts(ids, room)):
            if length + len(sentence) > room:
                yield Passage(number, gathered)
                gathered, length = [], 0
            gathered.append(sentence)
            length += len(sentence)
        if gathered:
            yield Passage(number, gathered)


def masked(ids: Tokens, mask: int, vocab_size: int, rng: np.random.Generator) -> tuple[Tokens, list[int]]:
    """The text as the model sees it, and the places picked: 80% masked, 10% random and 10% unchanged."""
    places = np.sort(rng.choice(len(ids), max(1, round(MASKED_SHARE * len(ids))), replace=False))
    seen, fate = np.array(ids), rng.random(len(places))
    seen[places] = np.select([fate < 0.8, fate < 0.9], [mask, rng.integers(vocab_size, size=len(places))], seen[places])
    return seen.tolist(), places.tolist()


def sentence_pairs(group: Sequence[Passage], room: int, rng: np.random.Generator) -> Iterator[tuple[list[Tokens], int]]:
    """Passages cut in two, labelled 0; or half the time 1, with the second part from elsewhere."""
    documents = np.array([passage.document for passage in group])
    for index, passage in enumerate(group):
        others = np.flatnonzero(documents != passage.document)
        others = others if len(others) else np.flatnonzero(abs(np.arange(len(group)) - index) > 1)
        if len(passage.sentences) > 1 and len(others):
            cut, label = sum(map(len, passage.sentences[: rng.integers(1, len(passage.sentences))])), rng.integers(2)
            second = group[rng.choice(others)].ids[: room - cut] if label else passage.ids[cut:]
            yield [passage.ids[:cut], second], int(label)


def pretraining_scores(
    masking: Head | None, following: Head | None, documents: Iterable[str], examples: int, show: Show
) -> Scores:
    """The scores of whichever heads are given. The cases shown are the first head's."""
    head = masking or following
    assert head
    room = min(head.frame.length, LENGTH) - (head.frame.length - head.frame.pair_room)
    mask_rng, pair_rng = np.random.default_rng(0).spawn(2)
    cases, totals, judged, count = list[Case](), np.zeros(3), list[bool](), 0
    for group in in_lists(passages(head.bundle.vocabulary, documents, room), GROUP):
        if following:
            pairs = _judge(following, list(sentence_pairs(group, room, pair_rng)), bool(examples and not masking))
            judged += [case.merit == 1 for case in pairs]
        if masking:
            sums, filled = _unmask(masking, group, mask_rng, bool(examples))
            totals += sums
        cases += filled if masking else pairs
        cases.sort(key=lambda case: (case.merit, (case.result.confidence or 0) * (1 if case.merit else -1)))
        del cases[examples : max(examples, len(cases) - examples)]
        count += len(group)
        show(None, f"{count:,} passages")
    if not (count if masking else judged):
        raise LoomletError("There is too little text to score. Give several documents of several sentences each.")
    tokens, right, loss = totals.tolist()
    scores: Scores = (
        {"mlm_accuracy": 100 * right / tokens, "loss": loss / tokens, "tokens": int(tokens)} if masking else {}
    )
    if following:
        scores |= {"nsp_accuracy": 100 * float(np.mean(judged)) if judged else None, "pairs": len(judged)}
    return with_extremes((scores, cases), examples) | {"examples": count if masking else len(judged)}


def _unmask(head: Head, group: list[Passage], rng: np.random.Generator, shown: bool) -> tuple[list[float], list[Case]]:
    """The number of picked tokens, how many came out right and their summed loss; and the cases, if `shown`."""
    vocabulary, mask, before = head.bundle.vocabulary, mask_of(head), len(head.frame.opening)
    texts = [passage.ids for passage in group]
    made = [masked(ids, mask, len(vocabulary), rng) for ids in texts]
    gold = [np.array(ids)[places] for ids, (_, places) in zip(texts, made, strict=True)]

    def keep(index: int, logits: Tensor) -> tuple[np.ndarray, float]:
        likelihoods = logits.log_softmax(dim=1).numpy()
        return likelihoods.argmax(axis=1), -float(likelihoods[np.arange(len(logits)), gold[index]].sum())

    readings = [head.frame.one(ids)._replace(wanted=[before + place for place in places]) for ids, places in made]
    found, losses = zip(*read(head.bundle.network, readings, head.name, keep), strict=True)
    cases = []
    for (ids, _), right, tokens in zip(made, gold, found, strict=True) if shown else ():
        reference, output = ([token_text(head, token) for token in side.tolist()] for side in (right, tokens))
        text = vocabulary.tokenizer.decode(ids, skip_special_tokens=False)
        cases.append(Case((text,), reference, Prediction(output, None), float(np.mean(right == tokens))))
    hits = np.concatenate(gold) == np.concatenate(found)
    return [len(hits), hits.sum(), sum(losses)], cases


def _judge(head: Head, pairs: list[tuple[list[Tokens], int]], shown: bool) -> list[Case]:
    labels, cases = head.config.labels, []
    for (pair, label), row in zip(pairs, softmax(sequence_logits(head, [pair for pair, _ in pairs])), strict=True):
        texts = tuple(map(head.bundle.vocabulary.decode, pair)) if shown else ()
        result = Prediction(labels[row.argmax()], round(float(row.max()), DIGITS))
        cases.append(Case(texts, labels[label], result, float(row.argmax() == label)))
    return cases
