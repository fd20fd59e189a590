"""A model of one stack, as users hold it: `predict` and `embed`."""

from collections.abc import Iterator, Mapping, Sequence
from copy import replace
from itertools import batched
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from loomlet.config.heads import EmbeddingConfig
from loomlet.data.columns import Layout, Needs, open_columns
from loomlet.data.windowing import in_windows
from loomlet.errors import LoomletError
from loomlet.ops import Engine
from loomlet.store.bundles import StackBundle
from loomlet.tasks.embed import embed, embed_words
from loomlet.tasks.head import Head, Texts
from loomlet.tasks.kinds import KINDS, common_needs
from loomlet.tasks.windows import Frame

from .inputs import Columns, applicable, as_files, checked_list, is_frame, layout_of
from .model import Model, checked_text

if TYPE_CHECKING:
    from loomlet.tasks.attention import Attention

SHARED_TEXTS = 128  # whose states are held at a time, for several heads


class Predictor(Model):
    def __init__(self, bundle: StackBundle, engine: Engine) -> None:
        super().__init__(engine)
        self.bundle = bundle
        self.frame = Frame.of(bundle.vocabulary.tokenizer, bundle.config.model.max_positions, bundle.config.words)
        self.heads = {name: Head.of(bundle, name) for name in bundle.config.heads}

    def head(self, task: str | None = None) -> Head:
        """The head of that name, or else the first."""
        names = list(self.bundle.config.heads)
        if not names:
            raise LoomletError("This model has no head, so it only gives vectors. Use `embed`, or another model.")
        found = [name for name in names if task in (None, name, name.replace("_", "-"))]
        if not found and task == "rank" and self.heads[names[0]].config.may_rank:
            return self.heads[names[0]].with_settings({"kind": "rank"})
        if not found:
            raise LoomletError(f"The model has no task {task!r}. Give --task one of: {', '.join(names)}.")
        return self.heads[found[0]]

    def predicting_head(self, task: str | None = None) -> Head:
        if (head := self.head(task)).config.kind not in KINDS:
            verbs = "`generate` or `embed`" if head.config.kind == "lm" else "`embed`"
            raise LoomletError(f"This is a language model, with no head to predict with. Use {verbs}.")
        return head

    def predict(self, inputs: Any, *, task: str | Sequence[str] | None = None, top: int | None = None,
                abstain: float | None = None, text: Columns = None, choice: Columns = None) -> Any:  # fmt: skip
        """A `Prediction` for each text, pair of texts, or row of a DataFrame, whose columns `text` may name.

        With a list of tasks, each result is a dict by task, and each text is encoded once for them all. `top` adds
        that many `alternatives`. With `abstain`, a question gets an empty answer where no answer beats the best
        span by more than that margin.
        """
        several = not (task is None or isinstance(task, str))
        heads = [self.predicting_head(name) for name in (task if several else [task]) or [None]]  # type: ignore[arg-type]
        if top is not None and (not isinstance(top, Integral) or top < 1):
            raise LoomletError(f"--top must be a whole number from 1, not {top!r}.")
        options = [
            applicable(each.config.kind, KINDS[each.config.kind].options, top=top, abstain=abstain) for each in heads
        ]
        needs = common_needs(heads)
        is_pair = isinstance(inputs, tuple) and len(inputs) > 1 and isinstance(inputs[0], str)
        single = isinstance(inputs, str | Mapping) or (is_pair and (needs.choices or len(inputs) in needs.texts))
        layout, results = layout_of(text, None, None, None, choice), list[Any]()
        with self.engine.running():
            for window in in_windows(_inputs([inputs] if single else inputs, layout, needs), iter):
                if not several:
                    results += KINDS[heads[0].config.kind].predict(heads[0], window, **options[0])
                for part in batched(window, SHARED_TEXTS) if several else ():
                    states: dict[Any, Any] = {}
                    found = {
                        head.name: KINDS[head.config.kind].predict(replace(head, shared=states), part, **given)
                        for head, given in zip(heads, options, strict=True)
                    }
                    results += [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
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
            config = EmbeddingConfig.checked(config.settings() | given)
        blocks = [np.zeros((0, self.bundle.config.model.width), np.float32)]
        with self.engine.running():
            for window in in_windows(
                _inputs([texts] if single else texts, layout_of(text, None, None, None), Needs()), iter
            ):
                blocks.append(embed(self.bundle, self.frame, [each for (each,) in window], config))
        return blocks[1][0] if single else np.concatenate(blocks)

    def embed_words(self, text: str) -> tuple[list[str], NDArray[np.float32]]:
        """A text's words, and each one's vector in that context, [words, width]."""
        with self.engine.running():
            return embed_words(self.bundle, self.frame, checked_text(text))

    def attention(self, text: str, kind: str | None = None) -> Attention:
        """The weights of every layer and head, for a short text."""
        from loomlet.tasks.attention import stack_attention

        if kind:
            raise LoomletError("Only a translator has several kinds of attention. Leave --kind out.")
        with self.engine.running():
            return stack_attention(self.bundle, self.frame, checked_text(text))


def _inputs(inputs: Any, layout: Layout, needs: Needs) -> Iterator[Texts]:
    if is_frame(inputs):
        with as_files(inputs) as (path,):
            if len(inputs):
                chosen = open_columns(path, layout, needs)
                if not layout.text and chosen.table.width > len(chosen.text):
                    chosen.announce()
                yield from map(chosen.texts, chosen.table.written)
    elif layout != Layout():
        raise LoomletError("`text=` and `choice=` name a DataFrame's columns. Leave them out for a list of texts.")
    else:
        yield from (
            texts_of(entry, needs.texts) for entry in checked_list(inputs, "a text, a list of texts or a DataFrame")
        )


def texts_of(entry: Any, counts: tuple[int, ...]) -> Texts:
    if isinstance(entry, Mapping) and entry.keys() >= {"question", "context"}:
        entry = entry["question"], entry["context"]
    elif isinstance(entry, Mapping) and entry.keys() >= {"context", "choices"}:
        entry = entry["context"], entry["choices"]
    elif isinstance(entry, Mapping):
        raise LoomletError("An input with names has `question` and `context`, or `context` and `choices`.")
    if isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[1], tuple | list):
        entry = entry[0], *entry[1]
    texts = tuple(map(checked_text, entry)) if isinstance(entry, tuple | list) else (checked_text(entry),)
    if len(texts) not in counts:
        names = {1: "one text", 2: "a pair of texts", 3: "a context and a list of choices"}
        takes = " or ".join(names[count] for count in counts if count in names)
        raise LoomletError(f"Each input to this task must be {takes}, not {entry!r:.80}.")
    return texts
