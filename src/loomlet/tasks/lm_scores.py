"""A language model's scores."""

from collections.abc import Iterable

from loomlet.store.bundles import StackBundle

from . import Scores


def language_model_scores(
    bundle: StackBundle, documents: Iterable[str], *, stride: int | None, last_word: bool, examples: int
) -> Scores:
    raise NotImplementedError
