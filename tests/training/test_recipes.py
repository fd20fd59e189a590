import hashlib
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from loomlet.config.recipe import Budget
from loomlet.data.corpus import Corpus
from loomlet.errors import LoomletError
from loomlet.training.presets import check_settings
from loomlet.training.settings import overlay, parse_assignments, read_settings
from loomlet.training.translation.presets import resolve

MULTI30K = Path(__file__).parents[3] / "shared/data/multi30k"


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("model.widht=3", "Did you mean model.width?"),
        ("modle.width=3", "Did you mean model?"),
        ("dropout=0.1", "Did you mean model.dropout?"),
        ("optimizer.lr=0.1", "Did you mean optimizer.rate?"),
        ("optimizer.xyz=0.1", "Choose from: optimizer.name, optimizer.rate"),
        ("model.dropout=1.5", "model.dropout cannot be 1.5"),
        ("optimizer.rate=.nan", "optimizer.rate cannot be nan"),
        ("optimizer.name=sgd", "'adam', 'adamw', 'adamax' or 'muon'"),
        ("model={width: 100, heads: 8}", "such as one of [1, 2, 4, 5, 10]"),
        ("budget={steps: 1, epochs: 1}", "Give one budget, not epochs and steps"),
        ("model.heads=many", "model.heads cannot be 'many'"),
        ("optimizer.rate=1,000", "optimizer.rate cannot be '1,000'"),
        ("model=3", "model cannot be 3. Expected settings"),
        ("budget.steps=1.5", "Expected a whole number."),
        ("budget.steps='0'", "Expected a whole number >= 1."),
        ("budget.minutes=inf", "Expected a finite number."),
        ("budget.steps='null'", "cannot be 'null'"),
        ("data=[{url: u, sha: a}]", "Did you mean data.sha256?"),
        ("data=[{url: u}]", "data.sha256 is missing"),
        ("preset=huge", "'auto', 'classic', 'base', 'big'"),
        ("model.width", "KEY=VALUE"),
        ("model.width=[", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_fix(assignment, message):
    with pytest.raises(LoomletError) as error:
        check_settings({"task": "translate"} | parse_assignments([assignment]))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("model.dropout", False, 0.0), ("model.dropout", ".5", 0.5), ("model.dropout", np.float32(0.5), 0.5),
        ("budget.steps", "1_000", 1000), ("budget.steps", 1e3, 1000), ("budget.steps", np.int64(7), 7),
        ("header", "No", False), ("header", 1, True), ("source", 2, "2"), ("source", "no", "no"),
        ("source", "null", "null"), ("optimizer.freeze", "decoder", ("decoder",)),
        ("optimizer.freeze", {"decoder": 1}.keys(), ("decoder",)), ("optimizer.betas", ["0,9", 0], (0.9, 0.0)),
    ],
)  # fmt: skip
def test_a_setting_is_read_as_it_was_meant(key, written, meant):
    assert repr(attrgetter(key)(check_settings(overlay({"task": "translate"}, {key: written})))) == repr(meant)


def test_a_decimal_comma_counts_only_in_a_number():
    assignments = ["task=translate", "model.dropout=0,25", "optimizer.rate=1,5e-4", "budget.minutes=2,5", "source=0,5"]
    recipe = check_settings(overlay({}, parse_assignments(assignments)))
    assert (recipe.model.dropout, recipe.optimizer.rate, recipe.budget.minutes) == (0.25, 1.5e-4, 2.5)
    assert recipe.source == "0,5"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_file(tmp_path, encoding):
    text = "task: translate\r\ndata: wörter.csv\r\nsource: no\r\ntarget: 2\r\nmodel:\r\noptimizer:\r\n  eps: 1e-7\r\n"
    (tmp_path / "r.yaml").write_bytes(text.encode(encoding))
    recipe = check_settings(read_settings(tmp_path / "r.yaml"))
    assert (recipe.source, recipe.target, recipe.optimizer.eps) == ("no", "2", 1e-7)
    assert recipe.data == (str(tmp_path / "wörter.csv"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: 1\na: 2\n", "line 2"), ("", "key: value"), ("extends: multi30", "mean multi30k")],
)
def test_a_broken_recipe_file(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(LoomletError, match=message):
        read_settings(tmp_path / "r.yaml")


def test_the_users_budget_and_batch_size_replace_the_recipes():
    recipe = check_settings(overlay(read_settings("multi30k-classic"), {"budget.steps": 9, "batch.tokens": 500}))
    assert (recipe.budget, recipe.batch.examples, recipe.model.dropout) == (Budget(steps=9), None, 0.3)


@pytest.mark.skipif(not MULTI30K.is_dir(), reason="needs Multi30k")
def test_the_bundled_hashes_are_those_of_multi30k():
    recipe = check_settings(read_settings("multi30k"))
    for entry in recipe.data + recipe.valid:
        assert hashlib.sha256((MULTI30K / entry.url.rpartition("/")[2]).read_bytes()).hexdigest() == entry.sha256


def auto(pairs, **settings):
    return resolve({"task": "translate"} | settings, Corpus(list, pairs, 0, 70 * pairs, 60 * pairs), speed=5e11)


def test_auto_grows_with_data_and_time_and_regularises_repeats():
    quick, long, large = (auto(n, budget={"minutes": m}) for n, m in [(30_000, 1), (30_000, 60), (3_000_000, 600)])
    assert quick.model.dropout < long.model.dropout > large.model.dropout
    assert quick.loss.consistency == large.loss.consistency == 0 < long.loss.consistency
    assert quick.model.width < large.model.width
    assert auto(2000).tokenizer.vocab_size < quick.tokenizer.vocab_size < large.tokenizer.vocab_size
    assert auto(2000).budget.epochs > auto(3_000_000).budget.epochs


@pytest.mark.parametrize("model", [{"width": 100}, {"heads": 3}, {"heads": 32}, {"width": 7}])
def test_auto_fits_its_choices_around_the_users(model):
    assert auto(30_000, model=model).model.settings().items() >= model.items()


@pytest.mark.parametrize("budget", [{}, {"minutes": None}])
def test_an_empty_budget_leaves_the_presets(budget):
    assert check_settings({"task": "translate", "preset": "classic", "budget": budget}).budget == Budget(epochs=20)
