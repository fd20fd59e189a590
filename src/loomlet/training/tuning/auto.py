"""The backbone and the settings that suit the task, the amount of data, its language and the budget."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from loomlet.config.heads import StackConfig
from loomlet.config.recipe import Budget
from loomlet.config.schema import Settings, merge
from loomlet.config.tuning import TuningRecipe
from loomlet.data.language import foreign_language

from ..costs import stack_weights, step_tokens
from ..rules import adapting_steps, along
from ..settings import overlay

if TYPE_CHECKING:
    from .material import Material

USUAL_MINUTES = 20  # a run with no budget gets the largest backbone that can be trained in about this
SMALL_ELMO = 5e6  # weights
OVERHEAD = 10  # seconds of a budget, for starting and ending
EFFICIENCY = 1.2  # of these large products, beside the rate that a `Choice` gives for small ones


class Backbone(NamedTuple):
    name: str
    weights: float  # in its blocks


ENGLISH = (
    Backbone("FacebookAI/roberta-base", 85e6),
    Backbone("sentence-transformers/all-MiniLM-L12-v2", 21e6),
    Backbone("sentence-transformers/all-MiniLM-L6-v2", 11e6),
)
CASED = ENGLISH[0], Backbone("distilbert/distilroberta-base", 43e6), ENGLISH[2]  # capitals help to find names
MULTILINGUAL = (
    Backbone("FacebookAI/xlm-roberta-base", 85e6),
    Backbone("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 21e6),
)
DEFAULTS = merge({
    "optimizer": {"name": "adamw", "betas": (0.9, 0.999), "eps": 1e-6, "weight_decay": 0.01, "clip": 1.0},
    "schedule.name": "linear",
    "batch": {"examples": 32, "max_length": 512},
    "checkpoint.every_seconds": 300,
})  # fmt: skip


def checked_tuning(settings: Settings, origin: str = "", choices: Settings | None = None) -> TuningRecipe:
    return TuningRecipe.checked(overlay(merge(DEFAULTS, choices or {}), settings), origin)


def choose_backbone(materials: Sequence[Material], budget: Budget, speed: float) -> tuple[str, str]:
    """Its name, and why."""
    foreign = next(filter(None, (foreign_language(list(each.texts(each.train))) for each in materials)), None)
    large, *small = MULTILINGUAL if foreign else CASED if any(x.kind == "tag" for x in materials) else ENGLISH
    language = f"the text is not all English ({foreign})" if foreign else "the text is English"
    affordable = 60 * (budget.minutes or USUAL_MINUTES) * speed * EFFICIENCY / 6  # tokens times weights
    tokens, examples = sum(each.tokens(each.train) for each in materials), sum(len(each.train) for each in materials)
    epochs = budget.epochs or (32 * budget.steps / examples if budget.steps else _usual_epochs(examples))
    needed = min(3 * tokens, 1e6) if budget.minutes else epochs * tokens

    def suits_sentence_model(each: Material) -> bool:
        few = len(each.train) < (2000 if foreign else 400)
        return each.kind in ("classify", "similarity") and (few or len(each.labels) >= 10)

    if all(map(suits_sentence_model, materials)):
        why = "a model of sentence meaning learns the most from few examples or many classes"
    elif needed * large.weights <= affordable:
        return large.name, f"{language}, and the budget is enough for a base-sized model"
    else:
        why = "the budget is too short for a larger model" if budget.minutes else "a larger model would be slow"
    fitting = next((each for each in small if needed * each.weights <= affordable), small[-1])
    return fitting.name, f"{language}, and {why}"


class Amount(NamedTuple):
    """Of training data, in an epoch."""

    examples: int
    tokens: int
    classes: int


def _trains_elmo(config: StackConfig) -> bool:
    """A small one gains from the task's own words. A large one would be slow, and spoilt by the reader's rate."""
    return bool(config.words and config.words.elmo and stack_weights(config.model, config.words.elmo) < SMALL_ELMO)


def tokens_a_second(config: StackConfig, speed: float) -> float:
    model = config.model
    if words := config.words:  # small steps take several times as long; ELMo's tokens are bytes
        reader = 8 * words.reader * (model.width + words.reader)
        cost = 6 * (
            10 * reader + (9 if _trains_elmo(config) else 4) * stack_weights(model, words.elmo) * bool(words.elmo)
        )
        return speed / cost * (4 if words.elmo else 1)
    weights = stack_weights(model)
    return speed * EFFICIENCY / 6 / (weights + config.causal * config.vocab_size * model.width)


def epochs_of(recipe: TuningRecipe, amount: Amount, rate: float, spent: float = 0) -> float:
    """How many the budget pays for, at that many tokens a second, after the time of `spent` tokens."""
    budget = recipe.budget
    if budget.minutes:
        tokens = (60 * budget.minutes - OVERHEAD) * rate - spent
        return min(max(tokens, 0) / amount.tokens, recipe.schedule.most_epochs or math.inf)
    return budget.epochs or (budget.steps or 0) / steps_an_epoch(recipe, amount)


def steps_an_epoch(recipe: TuningRecipe, amount: Amount) -> float:
    return math.ceil(amount.tokens / step_tokens(recipe.batch, amount.examples, amount.tokens) - 1e-6)


def _usual_epochs(examples: int) -> float:
    return along(examples, {100: 12, 500: 6, 2500: 3.4, 10_000: 2.8, 50_000: 2, 300_000: 1})


def auto_tuning(
    settings: Settings, config: StackConfig, amount: Amount, speed: float, probed: int, validation_tokens: int | None
) -> TuningRecipe:
    """Small data gets small batches and more epochs.

    `probed` tokens have been read to fit a head. A few large steps would only spoil it.
    """
    model, epochs = config.model, max(_usual_epochs(amount.examples), along(max(amount.classes, 1), {10: 1, 80: 6}))
    epochs *= 2.5 if config.words else (768 / min(model.width, 768)) ** 0.5
    choices = merge({
        "budget.epochs": round(epochs),
        "validation.at_start": bool(probed),
        "schedule.most_epochs": round(2 * epochs),
        "batch": {"examples": 16 if amount.examples < 5000 else 32},
        "validation.most_tokens": validation_tokens,
        "optimizer": {"layer_decay": 1.0 if config.causal else round(0.9 ** (12 / model.layers), 3), "head_boost": 10},
        # Most rows of a multilingual table are never read, and updating it would take most of the time.
        "optimizer.freeze": ["embeddings"] if config.vocab_size > 100_000 and not config.causal else [],
    })  # fmt: skip
    if config.words:  # what reads the vectors starts from nothing
        frozen = [] if _trains_elmo(config) else ["embeddings", *["stack.elmo"] * bool(config.words.elmo)]
        choices = merge(choices, {"optimizer": {"freeze": frozen, "layer_decay": 1, "head_boost": 1}})
    recipe = checked_tuning(settings, choices=choices)
    epochs = epochs_of(recipe, amount, tokens_a_second(config, speed), probed / 3)
    steps = max(1.0, epochs * steps_an_epoch(recipe, amount))
    caution = along(steps, {20: 0.2, 400: 1}) if probed else 1
    rates = adapting_steps(steps, model.width, caution) | (
        {"optimizer.rate": 0.003 if _trains_elmo(config) else 0.005} if config.words else {}
    )
    return checked_tuning(settings, choices=merge(choices, rates))
