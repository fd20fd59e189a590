"""Noise on training tokens, for when the same pairs are seen many times."""

import numpy as np

from loomlet.packing import Ids, Ragged


def split_pieces(text: Ragged, halves: Ids, chance: float, longest: int, rng: np.random.Generator) -> Ragged:
    """Undo the last merge of some pieces: BPE-dropout (Provilkov et al. 2020) with no need to tokenise again."""
    roomy = np.repeat(2 * text.lengths <= longest, text.lengths)
    split = (rng.random(len(text.ids)) < chance) & (halves[text.ids, 0] >= 0) & roomy
    ids = np.repeat(text.ids, 1 + split)
    ids[np.repeat(split, 1 + split)] = halves[text.ids[split]].ravel()
    return Ragged(ids, np.add.reduceat(1 + split, text.lengths.cumsum() - text.lengths))
