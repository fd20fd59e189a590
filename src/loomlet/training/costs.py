"""What training costs: the weights of a shape, the tokens of a step, and how far a budget goes.

A cost is in floating-point operations a token, and a `speed` is in those a second.
"""

import math

from loomlet.config.model import ModelConfig
from loomlet.config.pretraining import PretrainingRecipe
from loomlet.config.recipe import BatchConfig, Recipe, Training
from loomlet.config.words import ElmoConfig

from .team import processes

BYTES_A_TOKEN = 4.2  # in a vocabulary learnt for the run
BYTES_A_PUBLISHED_TOKEN = 4.4  # in the larger one of a model to be fine-tuned


def stack_weights(model: ModelConfig, elmo: ElmoConfig | None = None) -> int:
    """In the blocks of one stack, or in ELMo's layers."""
    if elmo:
        return 9 * model.layers * elmo.cells * model.width + 2 * elmo.highways * sum(elmo.filters) ** 2
    return model.layers * _block_weights(model, attentions=1)


def translator_weights(model: ModelConfig) -> int:
    """All but its embeddings."""
    if model.recurrent:
        gates = 4 if model.recurrent == "lstm" else 3
        return (gates * (6 * model.layers + 2 * model.decoder_layers - 1) + 8) * model.width**2
    return stack_weights(model) + model.decoder_layers * _block_weights(model, attentions=2)


def _block_weights(model: ModelConfig, attentions: int) -> int:
    return (4 * attentions * model.width + 2 * model.ffn_width) * model.width


def step_tokens(batch: BatchConfig, examples: float, tokens: float) -> float:
    """In data of that many examples and tokens."""
    each = batch.examples * tokens / examples if batch.examples else batch.tokens
    return min(tokens, each) * batch.accumulate * processes()


def text_step_tokens(recipe: PretrainingRecipe, tokens: float) -> float:
    return step_tokens(recipe.batch, tokens / recipe.longest, tokens)


def translation_workload(
    recipe: Recipe, vocab_size: int, pairs: int, tokens: float, speed: float
) -> tuple[float, float]:
    """Roughly how many target tokens the budget pays for, and how many seconds they take."""
    blocks, table = translator_weights(recipe.model), vocab_size * recipe.model.width
    a_step = step_tokens(recipe.batch, pairs, tokens)
    cost = 6 * (blocks + table) * (2 if recipe.loss.consistency else 1) + _update(recipe, blocks, table) / a_step
    return _paid_for(recipe, tokens, a_step, speed / cost)


def text_workload(recipe: PretrainingRecipe, tokens: float, speed: float) -> tuple[float, float]:
    """The same for raw text."""
    model, a_step = recipe.model, text_step_tokens(recipe, tokens)
    elmo = recipe.elmo if recipe.task == "elmo" else None
    blocks, table = stack_weights(model, elmo), recipe.tokenizer.vocab_size * model.width
    cost = 6 * (blocks + table * (recipe.masking.share if recipe.task == "masked-lm" else 1))
    cost += 6 * blocks if elmo else 12 * model.layers * model.width * recipe.longest  # small steps, or attention
    cost += _update(recipe, blocks, table) / a_step
    return _paid_for(recipe, tokens, a_step, speed / cost, recipe.schedule.most_epochs)


def _update(recipe: Recipe | PretrainingRecipe, blocks: int, table: int) -> int:
    """The optimizer's part of a step. It is bound by memory, and Muon adds products."""
    return 400 * (blocks + table) + blocks * 26 * recipe.model.width * (recipe.optimizer.name == "muon")


def _paid_for(
    recipe: Training, an_epoch: float, a_step: float, a_second: float, most_epochs: int | None = None
) -> tuple[float, float]:
    budget = recipe.budget
    if budget.minutes:
        total = min(60 * budget.minutes * a_second, an_epoch * (most_epochs or math.inf))
    else:
        total = budget.steps * a_step if budget.steps else (budget.epochs or 1) * an_epoch
    return total, total / a_second
