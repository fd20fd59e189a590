"""Changes to training tokens: noise for when pairs are seen many times, and placeholders to carry."""

import numpy as np
from numpy.typing import NDArray

from loomlet.packing import Ids, Ragged

from .marks import SPACED_LETTER
from .stand_ins import VALUE_TOKENS
from .vocabulary import Vocabulary


def split_pieces(text: Ragged, halves: Ids, chance: float, longest: int, rng: np.random.Generator) -> Ragged:
    """Undo the last merge of some pieces: BPE-dropout (Provilkov et al. 2020) with no need to tokenise again."""
    roomy = np.repeat(2 * text.lengths <= longest, text.lengths)
    split = (rng.random(len(text.ids)) < chance) & (halves[text.ids, 0] >= 0) & roomy
    ids = np.repeat(text.ids, 1 + split)
    ids[np.repeat(split, 1 + split)] = halves[text.ids[split]].ravel()
    return Ragged(ids, np.add.reduceat(1 + split, text.lengths.cumsum() - text.lengths))


class Placeholders:
    """Teaches a model to carry values, with no marked data: a word and its translation become a stand-in.

    Words are paired as translations by Dice's coefficient, the best pairs first.
    """

    SAMPLE, LEAST_PAIRS, LEAST_DICE = 10_000, 3, 0.3

    def __init__(self, sources: Ragged, targets: Ragged, vocabulary: Vocabulary) -> None:
        from scipy.sparse import csr_array

        pieces, size = [str(vocabulary.tokenizer.id_to_token(i)) for i in range(len(vocabulary))], len(vocabulary)
        self.continues = np.array([bool(SPACED_LETTER.match(piece)) for piece in pieces])
        self.begins = np.array([piece.lstrip(" ").isalnum() for piece in pieces]) & ~self.continues

        def occurrences(side: Ragged) -> csr_array:
            whole, rows = self._whole(side.ids), np.arange(len(side.lengths)).repeat(side.lengths)
            return csr_array((np.ones(whole.sum()), (rows[whole], side.ids[whole])), (len(side.lengths), size)).sign()

        first, second = occurrences(sources), occurrences(targets)
        both, self.counts = (first.T @ second).tocoo(), first.sum(0)
        dice = 2 * both.data / (self.counts[both.row] + second.sum(0)[both.col])
        good = np.flatnonzero((both.data >= self.LEAST_PAIRS) & (dice >= self.LEAST_DICE))
        self.partner, taken = np.full(size, -1), set()
        for i in good[np.argsort(-dice[good], kind="stable")]:
            if self.partner[both.row[i]] < 0 and both.col[i] not in taken:
                self.partner[both.row[i]] = both.col[i]
                taken.add(both.col[i])

    def _whole(self, ids: Ids) -> NDArray[np.bool_]:
        return self.begins[ids] & ~np.append(self.continues[ids[1:]], False)

    def _lone_words(self, ids: Ids) -> dict[int, int]:
        """The place of each whole word that occurs once."""
        places = self._whole(ids).nonzero()[0]
        words = ids[places].tolist()
        return {word: place for word, place in zip(words, places.tolist(), strict=True) if words.count(word) == 1}

    def add(self, source: Ids, target: Ids, rng: np.random.Generator) -> None:
        """To one pair, in place."""
        if not set(VALUE_TOKENS).isdisjoint(source.tolist()):
            return
        ours, theirs = self._lone_words(source), self._lone_words(target)
        words = [word for word in ours if self.partner[word] in theirs]
        rarest = (rng.random(len(words)) * self.counts[words] ** 0.5).argsort()
        for i, token in zip(rarest[: rng.integers(1, 4)], rng.permutation(VALUE_TOKENS), strict=False):
            source[ours[words[i]]] = target[theirs[self.partner[words[i]]]] = token
