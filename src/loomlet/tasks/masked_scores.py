"""A model's scores on BERT's two puzzles, which are made with a fixed seed."""

from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
from scipy.special import log_softmax

from loomlet.data.raw_text import in_pieces
from loomlet.errors import LoomletError
from loomlet.progress import Show
from loomlet.runtime.reading import Outputs, read

from . import Scores
from .classify import sequence_logits
from .fill import mask_of, token_text
from .head import DIGITS, Head, Prediction, softmax
from .masking import Passage, masked, passages, sentence_pairs
from .scoring import Case, with_extremes
from .windows import Tokens

LENGTH, GROUP = 128, 512  # GROUP: passages read together, and drawn from for false continuations


def masked_scores(
    masking: Head | None, following: Head | None, documents: Iterable[str], examples: int, show: Show
) -> Scores:
    """The scores of whichever heads are given. The cases shown are the first head's."""
    head = masking or following
    assert head
    room = min(head.frame.length, LENGTH) - (head.frame.length - head.frame.pair_room)
    mask_rng, pair_rng = np.random.default_rng(0).spawn(2)
    cases, totals, judged, count = list[Case](), np.zeros(4), list[bool](), 0
    text = in_pieces(documents)
    for group in batched(passages(head.bundle.vocabulary, text, room), GROUP):
        if following:
            made = [(pair, label) for pair, label in sentence_pairs(group, room, pair_rng) if label is not None]
            pairs = _judge(following, made, bool(examples and not masking)) if made else []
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
    scores: Scores = {}
    if masking:
        picked, tokens, right, loss = totals.tolist()
        if not tokens:
            raise LoomletError("The model's vocabulary has none of this text's words. Use a model of its language.")
        scores = {"mlm_accuracy": 100 * right / tokens, "loss": loss / tokens, "tokens": int(tokens)}
        scores["unknown"] = 100 * (1 - tokens / picked)
    if following:
        scores |= {"nsp_accuracy": 100 * float(np.mean(judged)) if judged else None, "pairs": len(judged)}
    return with_extremes((scores, cases), examples) | {"examples": count if masking else len(judged)}


def _unmask(
    head: Head, group: Sequence[Passage], rng: np.random.Generator, shown: bool
) -> tuple[list[float], list[Case]]:
    """The picked tokens, those that are known, how many of these came out right, and their loss; and any cases."""
    vocabulary, mask, before = head.bundle.vocabulary, mask_of(head), len(head.frame.opening)
    texts = [passage.ids for passage in group]
    made = [masked(ids, mask, len(vocabulary), rng) for ids in texts]
    gold = [np.array(ids)[places] for ids, (_, places) in zip(texts, made, strict=True)]

    unknown = [token for token in map(vocabulary.tokenizer.token_to_id, ["[UNK]", "<unk>"]) if token is not None]
    known = [~np.isin(tokens, unknown) for tokens in gold]  # guessing that a word is unknown is no feat

    def keep(index: int, logits: Outputs) -> tuple[np.ndarray, float]:
        likelihoods = log_softmax(logits, axis=1)
        return likelihoods.argmax(axis=1), -float(likelihoods[np.arange(len(logits)), gold[index]][known[index]].sum())

    readings = [head.frame.one(ids)._replace(wanted=[before + place for place in places]) for ids, places in made]
    found, losses = zip(*read(head.bundle.network, readings, head.name, keep), strict=True)
    cases = []
    for (ids, _), right, tokens in zip(made, gold, found, strict=True) if shown else ():
        reference, output = ([token_text(head, token) for token in side.tolist()] for side in (right, tokens))
        text = vocabulary.tokenizer.decode(ids, skip_special_tokens=False)
        cases.append(Case((text,), reference, Prediction(output, None), float(np.mean(right == tokens))))
    hits = (np.concatenate(gold) == np.concatenate(found))[np.concatenate(known)]
    return [sum(map(len, gold)), len(hits), hits.sum(), sum(losses)], cases


def _judge(head: Head, pairs: list[tuple[list[Tokens], int]], shown: bool) -> list[Case]:
    labels, cases = head.config.labels, []
    for (pair, label), row in zip(pairs, softmax(sequence_logits(head, [pair for pair, _ in pairs])), strict=True):
        texts = tuple(map(head.bundle.vocabulary.decode, pair)) if shown else ()
        result = Prediction(labels[row.argmax()], round(float(row.max()), DIGITS))
        cases.append(Case(texts, labels[label], result, float(row.argmax() == label)))
    return cases
