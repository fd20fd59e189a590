"""`train word2vec`. gensim does the training, so this is the one task outside the loop."""

import math
import time
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import batched, count
from typing import Any

from loomlet.data.raw_text import RawText
from loomlet.data.words import count_words, words_of
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.machine import default_threads
from loomlet.messages import duration, log
from loomlet.progress import progress
from loomlet.store.bundles import StackBundle
from loomlet.store.stack_folder import save_stack
from loomlet.store.vectors import as_model, write_vectors

from .. import peers
from ..report import draw_curves, write_records
from ..run_folder import Request, RunFolder
from ..state import State, save_checkpoint
from .auto import Amount, resolve_pretraining, warn_of_idle_settings
from .material import surveyed, text_files

STEP = 10_000  # words for each thread


def train_word2vec(folder: RunFolder, request: Request, started: float) -> dict[str, Any]:
    if not find_spec("gensim"):
        raise LoomletError("word2vec needs gensim. In Loomlet's folder, run: make gensim")
    if peers.count() > 1:
        raise LoomletError("word2vec runs in one process, on all its cores. Start it without torchrun.")
    from gensim.models import Word2Vec

    asked = resolve_pretraining(request.settings, Amount(1, 1), 1.0)
    warn_of_idle_settings(asked)
    request.check_data(text_files(asked.data, folder.path))
    folder.record(request)
    text, threads = surveyed(asked, folder.path, hold_out=False), request.hardware.threads or default_threads()[0]
    recipe, config = resolve_pretraining(request.settings, Amount(text.size, text.count), 1.0), asked.word2vec
    counts, total = count_words((piece.text for piece in text.training()), recipe.tokenizer.vocab_size)
    common = {word: n for word, n in counts.items() if n >= config.least_count}
    if len(common) < 2:
        raise LoomletError(f"Few words occur {config.least_count} times. Add text, or lower word2vec.least_count.")
    model = Word2Vec(
        vector_size=recipe.model.width, sg=config.kind == "skip-gram", window=config.window, negative=config.negatives,
        sample=config.subsampling, min_count=1, workers=threads, seed=recipe.seed % 2**32,
    )  # fmt: skip
    model.build_vocab_from_freq(common)
    log.info(f"Data: {total:,} words. Model: vectors of width {recipe.model.width} for {len(common):,}.")

    state, budget, done, began = State(recipe=recipe), recipe.budget, 0.0, time.monotonic()
    seconds = started + 60 * (budget.minutes or math.inf) - began - 1.5 - 4e-7 * model.wv.vectors.size
    with progress("Training") as show:
        for lines in _steps(text, min(20 * threads * STEP, max(total // 20, 100))):
            rate, words = recipe.optimizer.rate * max(1 - done, 1e-3), sum(map(len, lines))
            model.train(lines, total_words=words, epochs=1, start_alpha=rate, end_alpha=rate, compute_loss=True)
            state.step, state.tokens, state.step_seconds = (
                state.step + 1,
                state.tokens + words,
                time.monotonic() - began,
            )
            epochs, loss = state.tokens / total, model.get_latest_training_loss() / words
            line = {"step": state.step, "epoch": round(epochs, 3), "seconds": round(state.step_seconds, 2)}
            state.history.append(line | {"loss": loss, "learning_rate": rate})
            most_epochs = budget.epochs or (budget.minutes and recipe.schedule.most_epochs) or math.inf
            done = max(epochs / most_epochs, state.step / (budget.steps or math.inf))
            done = max(done, state.step_seconds * (1 + 1 / state.step) / max(seconds, 1e-9))
            show(min(done, 1), f"loss {loss:.3f}  {state.tokens_per_second:,.0f} words/s")
            if done >= 1:
                break

    with folder.saving():
        _save(folder, state, model.wv.index_to_key, vectors := model.wv.vectors)
        state.summary = {"steps": state.step, "epochs": epochs, "seconds": time.monotonic() - started}
        state.summary |= {"tokens_per_second": state.tokens_per_second, "parameters": vectors.size, "valid": {}}
        save_checkpoint(folder.checkpoint, state, {})
    return state.summary


def _steps(text: RawText, size: int) -> Iterator[list[list[str]]]:
    """Lines of words, about `size` words at a time, for ever."""
    for _ in count():
        held, words = list[list[str]](), 0
        for line in (line for piece in text.training() for line in piece.text.split("\n")):
            for part in batched(words_of(line), 1000):
                held.append(list(part))
                if (words := words + len(part)) >= size:
                    yield held
                    held, words = [], 0
        yield from [held] * bool(held)


def _save(folder: RunFolder, state: State, words: list[str], vectors: Any) -> None:
    path, stored = folder.path, as_model(words, vectors, [])
    assert isinstance(stored.bundle, StackBundle)
    write_records(path, state)
    draw_curves(path / "curves.png", state.history)
    write_vectors(path / "vectors.txt", words, vectors)
    write_text(path / "README.md", f"""\
# Loomlet word vectors

word2vec vectors of width {vectors.shape[1]} for {len(words):,} words, trained on {state.tokens:,} words in all \
({duration(state.step_seconds)}). `vectors.txt` has them in word2vec's text format, and `recipe.yaml` every setting.

```sh
loomlet train tag names.conll --from THIS_FOLDER --out tagger
```
""")  # fmt: skip
    save_stack(stored.bundle, path, stored.weights())
