"""A model that continues text, as users hold it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from numbers import Integral
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from loomlet.config.generation import Sampling
from loomlet.errors import LoomletError
from loomlet.tasks import zero_shot
from loomlet.tasks.generating import Generation, begin, pieces
from loomlet.tasks.lm_scores import continuation_spans, span_likelihoods

from .inputs import checked_list, each_text
from .model import checked_text
from .predictor import Predictor

WINDOW = 1024  # prompts checked and queued together
Texts = str | Iterable[str]


class Options(TypedDict, total=False):
    max_tokens: int | None
    min_tokens: int
    temperature: float
    top_k: int | None
    top_p: float
    repetition_penalty: float
    seed: int | None
    stop: str | Sequence[str]


class Choice(NamedTuple):
    prediction: str
    confidence: float  # its share of the probability of all the choices
    log_probabilities: list[float]  # of each choice


class LanguageModel(Predictor):
    """A string in gives one result, and several give a list."""

    def generate(self, prompts: Texts, *, samples: int | None = None, **options: Unpack[Options]) -> Any:
        """Each prompt's continuation, without the prompt. With `samples`, a list of that many for each."""
        texts: list[Any] = [each.text for each in self.generations(prompts, samples=samples, **options)]
        texts = texts if samples is None else list(map(list, batched(texts, samples)))
        return texts[0] if isinstance(prompts, str) else texts

    def generations(
        self, prompts: Texts, *, samples: int | None = None, **options: Unpack[Options]
    ) -> list[Generation]:
        """The same in one flat list, as objects with `text` and `finish`: "end", "stop" or "length"."""
        config, found = _sampling(options), list[Generation]()
        if samples is not None and not (isinstance(samples, Integral) and 0 < samples <= 10_000):
            raise LoomletError(f"samples cannot be {samples!r}. Give a whole number from 1 to 10,000.")
        with self.engine.running():
            for window in batched(each_text(prompts), WINDOW):
                found += (begun := begin(self.bundle, window, config, samples or 1))
                deque(pieces(self.bundle, begun), maxlen=0)
        return found

    def stream(self, prompt: str, **options: Unpack[Options]) -> Iterator[str]:
        """A continuation in pieces, each as soon as it is known. Joined, they are what `generate` gives."""
        config = _sampling(options)
        source = pieces(self.bundle, begin(self.bundle, [checked_text(prompt)], config))

        def piece() -> str | None:
            with self.engine.running():  # and not in force while the caller has the piece
                return next(source, None)

        return iter(piece, None)

    def summarise(self, articles: Texts, **options: Unpack[Options]) -> Any:
        """The first three sentences that follow "TL;DR:"."""
        texts = self._completed(articles, zero_shot.summary_prompt, zero_shot.SUMMARY, options)
        return _like(articles, [zero_shot.first_sentences(text, 3) for text in texts])

    def translate_like(self, texts: Texts, examples: Iterable[tuple[str, str]], **options: Unpack[Options]) -> Any:
        """Translate as the (source, target) `examples` do."""
        examples = checked_list(examples, "a list of (source, target) examples")
        if not (pairs := [(checked_text(source), checked_text(target)) for source, target in examples]):
            raise LoomletError("Give at least one example of a source and its translation.")
        prompt = partial(zero_shot.translation_prompt, examples=pairs)
        return _like(texts, self._completed(texts, prompt, zero_shot.ONE_LINE, options))

    def answer(self, questions: Texts, context: str | None = None, **options: Unpack[Options]) -> Any:
        """From the `context`, or else from what the model knows."""
        prompt = partial(zero_shot.answer_prompt, context=context and checked_text(context))
        return _like(questions, self._completed(questions, prompt, zero_shot.ONE_LINE, options))

    def _completed(self, given: Texts, prompt: Callable[[str], str], usual: dict[str, Any], options: Any) -> list[str]:
        """A blank text gets a blank result."""
        stops = {"stop": _sampling(options).stop + tuple(usual.get("stop", ()))}
        settings: Any = usual | ({"top_k": None} if "top_p" in options else {}) | options | stops
        texts = list(each_text(given))
        found = iter(self.generate(map(prompt, filter(str.strip, texts)), **settings))
        return [next(found).strip() if text.strip() else "" for text in texts]

    def choose(self, prompt: str, choices: Sequence[str]) -> Choice:
        """The choice that is likeliest to follow the prompt."""
        prompt, choices = checked_text(prompt), list(each_text(choices))
        if len(choices) < 2:
            raise LoomletError("Give two choices or more.")
        spans = continuation_spans(self.bundle, [(prompt, zero_shot.spaced(prompt, choice)) for choice in choices])
        first = min(span.first for span in spans)  # a choice may merge with the prompt's last token
        spans = [span._replace(first=first) for span in spans]
        with self.engine.running():
            scores = np.array([found.log_probability for found in span_likelihoods(self.bundle, spans)])
        return Choice(choices[scores.argmax()], float(1 / np.exp(scores - scores.max()).sum()), scores.tolist())


def _like(given: Texts, results: list[str]) -> str | list[str]:
    return results[0] if isinstance(given, str) else results


def _sampling(options: Options) -> Sampling:
    stop = options.get("stop") or ()
    unlimited = {"top_k": 0} if "top_p" in options and options.get("top_k") is None else {}
    return Sampling.checked({**options, **unlimited, "stop": (stop,) if isinstance(stop, str) else stop})
