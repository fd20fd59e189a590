"""Every kind of model gives the same results from several threads and in a forked child."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import loomlet

TEXTS = ["the it on two", "is of ten is " * 3, "one at the"] * 10
USES = {
    "gru": lambda model: model.translate(TEXTS[:3]),
    "marian": lambda model: model.translate(TEXTS[:3]),
    "tuned": lambda model: [(each.prediction, each.confidence) for each in model.predict(TEXTS)],
    "lm": lambda model: model.generate("the", max_tokens=4, seed=1),
    "masked-lm": lambda model: model.embed(TEXTS).tolist(),
    "elmo": lambda model: model.embed(TEXTS).tolist(),
}


@pytest.mark.parametrize("kind", USES)
def test_threads_and_a_forked_child(kind):
    model, use = loomlet.load(Path(__file__).parent / f"format_1_{kind}", device="cpu", threads=2), USES[kind]
    with ThreadPoolExecutor(4) as pool:  # first, so that they also share whatever a first call sets up
        together = list(pool.map(use, [model] * 8))
    assert together == [expected := use(model)] * 8
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(use(model)), daemon=True).start()
    assert results.get(timeout=120) == expected
