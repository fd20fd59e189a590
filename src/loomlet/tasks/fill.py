"""The likeliest token for each `[MASK]` in a text."""

import math
import re
from collections.abc import Sequence
from typing import Any

from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import BadInput, LoomletError
from loomlet.runtime.reading import Outputs

from .head import BLANK, DIGITS, Head, Prediction, Texts, likeliest, read_windows, softmax
from .windows import Tokens

Choices = list[dict[str, Any]]  # for one mask, the likeliest first


def fill(head: Head, inputs: Sequence[Texts], *, top: int = 0) -> list[Prediction]:
    """A text's masks are all filled in one reading, each without knowing the others' answers."""
    mask_of(head)  # refuses a model that has none
    windows = []
    for (text,) in inputs:
        ids, places = with_masks(head.bundle.vocabulary, text)
        if text.strip() and not places:
            message = f"This model fills in [MASK], and {text[:60]!r} has none. Put one where a word is missing."
            raise BadInput(message, (text,))
        windows.append(head.frame.around(ids, places))

    def keep(_: int, logits: Outputs) -> list[Choices]:
        return [likeliest(softmax(row), max(top, 1), lambda token: token_text(head, token)) for row in logits]

    filled = read_windows(head.bundle, windows, head.name, keep)
    return [_result([choices for window in text for choices in window], top) for text in filled]


def mask_of(head: Head) -> int:
    if (mask := head.bundle.vocabulary.mask) is None:
        raise LoomletError("The model's tokenizer has no mask token. Check that its tokenizer files are its own.")
    return mask


def token_text(head: Head, token: int) -> str:
    return head.bundle.vocabulary.tokenizer.decode([token], skip_special_tokens=False).strip()


def with_masks(vocabulary: Vocabulary, text: str) -> tuple[Tokens, list[int]]:
    """Its tokens, and the places of its masks, in any family's spelling."""
    if (mask := vocabulary.mask) is None:
        return vocabulary.encode([text])[0], []
    pieces = re.split(rf"\[MASK\]|<mask>|{re.escape(vocabulary.tokenizer.id_to_token(mask) or '<mask>')}", text)
    # The space before a mask belongs to the token that will take its place.
    (ids, *others), places = vocabulary.encode([piece.rstrip() for piece in pieces]), []
    for piece in others:
        places.append(len(ids))
        ids += [mask, *piece]
    return ids, places


def _result(masks: list[Choices], top: int) -> Prediction:
    if not masks:
        return BLANK
    words = [choices[0]["prediction"] for choices in masks]
    confidence = round(math.prod(choices[0]["confidence"] for choices in masks), DIGITS)
    if len(masks) == 1:
        return Prediction(words[0], confidence, masks[0] if top else None)
    return Prediction(words, confidence, masks if top else None)
