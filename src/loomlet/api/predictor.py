"""A model of one stack, as users hold it: `predict` and `embed`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from loomlet.config.heads import EmbeddingConfig
from loomlet.data.columns import Needs, open_columns
from loomlet.errors import LoomletError
from loomlet.ops import Engine
from loomlet.store.bundles import StackBundle
from loomlet.tasks.embed import embed
from loomlet.tasks.head import Head, Prediction, Texts
from loomlet.tasks.kinds import KINDS, needs_of
from loomlet.tasks.windows import Frame

from .inputs import Columns, applicable, as_files, in_windows, is_frame, layout_of
from .model import Model, checked_text


class Predictor(Model):
    def __init__(self, bundle: StackBundle, engine: Engine) -> None:
        super().__init__(engine)
        self.bundle = bundle
        self.frame = Frame.of(bundle.vocabulary.tokenizer, bundle.config.model.max_positions)

    def head(self, task: str | None = None) -> Head:
        """The head of that name, or else the first."""
        names = list(self.bundle.config.heads)
        if not names:
            raise LoomletError("This model has no head, so it only gives vectors. Use `embed`, or another model.")
        found = [name for name in names if task in (None, name, name.replace("_", "-"))]
        if not found:
            raise LoomletError(f"The model has no task {task!r}. Give --task one of: {', '.join(names)}.")
        return Head(self.bundle, found[0], self.frame)

    def predicting_head(self, task: str | None = None) -> Head:
        if (head := self.head(task)).config.kind not in KINDS:
            raise LoomletError("This is a language model, with no head to predict with. Use `generate` or `embed`.")
        return head

    @overload
    def predict(self, inputs: str | tuple[str, str] | Mapping[str, str], *, task: str | None = None,
                top: int | None = None, abstain: float | None = None) -> Prediction: ...  # fmt: skip
    @overload
    def predict(self, inputs: Iterable[Any], *, task: str | None = None, top: int | None = None,
                abstain: float | None = None, text: Columns = None) -> list[Prediction]: ...  # fmt: skip

    def predict(self, inputs: Any, *, task: str | None = None, top: int | None = None,
                abstain: float | None = None, text: Columns = None) -> Prediction | list[Prediction]:  # fmt: skip
        """A result for each text, pair of texts, or row of a DataFrame, whose columns `text` may name.

        `top` adds that many `alternatives`. With `abstain`, a question gets an empty answer where no answer
        beats the best span by more than that margin.
        """
        head = self.predicting_head(task)
        kind = KINDS[head.config.kind]
        options = applicable(head.config.kind, kind.options, top=top, abstain=abstain)
        if top is not None and (not isinstance(top, int) or top < 1):
            raise LoomletError(f"--top must be a whole number from 1, not {top!r}.")
        is_pair = isinstance(inputs, tuple) and len(inputs) == 2 and isinstance(inputs[0], str) and 2 in kind.texts
        single = is_pair or isinstance(inputs, str | Mapping)
        results: list[Prediction] = []
        with self.engine.running():
            for window in in_windows(_inputs([inputs] if single else inputs, text, needs_of(head)), iter):
                results += kind.predict(head, window, **options)
        return results[0] if single else results

    def embed(
        self, texts: Any, *, pooling: str | None = None, normalise: bool | None = None, text: Columns = None
    ) -> NDArray[np.float32]:
        """[n, width], or [width] for one string. `pooling` is first, mean, max or last; by default, the model's."""
        config, single = self.bundle.config.embedding, isinstance(texts, str)
        if pooling is not None or normalise is not None:
            given = {
                "pooling": pooling or config.pooling,
                "normalise": config.normalise if normalise is None else normalise,
            }
            config = EmbeddingConfig.checked(config.model_dump() | given)
        blocks = [np.zeros((0, self.bundle.config.model.width), np.float32)]
        with self.engine.running():
            for window in in_windows(_inputs([texts] if single else texts, text, Needs()), iter):
                blocks.append(embed(self.bundle, self.frame, [each for (each,) in window], config))
        return blocks[1][0] if single else np.concatenate(blocks)


def _inputs(inputs: Any, text: Columns, needs: Needs) -> Iterator[Texts]:
    if is_frame(inputs):
        with as_files(inputs) as (path,):
            if len(inputs):
                chosen = open_columns(path, layout_of(text, None, None, None), needs)
                yield from map(chosen.texts, chosen.table.written)
    elif text is not None:
        raise LoomletError("`text=` names a DataFrame's columns. Leave it out for a list of texts.")
    elif isinstance(inputs, Iterable):
        yield from (_texts(entry, needs.texts) for entry in inputs)
    else:
        raise LoomletError(f"The input must be a text, a list of texts or a DataFrame, not {inputs!r:.80}.")


def _texts(entry: Any, counts: tuple[int, ...]) -> Texts:
    if isinstance(entry, Mapping) and entry.keys() >= {"question", "context"}:
        entry = entry["question"], entry["context"]
    texts = tuple(map(checked_text, entry)) if isinstance(entry, tuple | list) else (checked_text(entry),)
    if len(texts) not in counts:
        takes = " or ".join(("one text", "a pair of texts")[count - 1] for count in counts)
        raise LoomletError(f"Each input to this task must be {takes}, not {entry!r:.80}.")
    return texts
