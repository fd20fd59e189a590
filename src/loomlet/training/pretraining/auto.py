"""The settings for raw text: a paper's, those that suit the data and the budget, or those for adapting a model."""

import math
import re
from typing import NamedTuple

from loomlet.config.model import ModelConfig
from loomlet.config.pretraining import PretrainingRecipe
from loomlet.config.schema import Settings, merge
from loomlet.errors import LoomletError
from loomlet.messages import log

from ..costs import BYTES_A_TOKEN, stack_weights, text_step_tokens, text_workload
from ..rules import ANY_WIDTH, adapting_steps, allowed_width, along, check_shape_kept, head_count, step_settings
from ..settings import overlay
from .presets import FAMILIES, PRESETS

SHAPES = [(2, 96), (3, 128), (4, 192), (4, 256), (6, 384), (8, 512), (12, 768)]  # blocks and width
TOKENS_A_WEIGHT = 2  # the least training that a larger shape must get
WEIGHTS_A_TOKEN = 4  # the most that the data can support
IDLE = dict.fromkeys(["lm", "masked-lm"], "model.embedding_init") | {
    "elmo": "model.(activation|ffn_width|heads|attention_dropout)|optimizer.layer_decay",
    "word2vec": "(?!model.width|optimizer.rate|schedule.most_epochs).*",
}


class Amount(NamedTuple):
    """Of training text."""

    size: float  # in bytes
    documents: int
    bytes_a_character: float = 1  # about 3 in the scripts that have thousands

    @property
    def tokens(self) -> float:
        return self.size / BYTES_A_TOKEN + self.documents


class Start(NamedTuple):
    """What is fixed by the model, or the tokenizer, that a run starts from."""

    vocab_size: int
    model: ModelConfig | None = None
    has_pairs: bool = True


class _Choices:
    """Each is made in the light of the earlier ones, and of whatever the user has set."""

    def __init__(self, settings: Settings, tokens: float, speed: float, origin: str) -> None:
        self.settings, self.tokens, self.speed, self.origin = settings, tokens, speed, origin
        self.made: Settings = FAMILIES[settings["task"]]

    def add(self, *choices: Settings) -> tuple[PretrainingRecipe, float]:
        """The recipe so far, and the tokens that it will train on."""
        for each in choices:
            self.made = overlay(self.made, each)
        recipe = PretrainingRecipe.checked(overlay(self.made, self.settings), self.origin)
        return recipe, text_workload(recipe, self.tokens, self.speed)[0]


def resolve_pretraining(
    settings: Settings, amount: Amount, speed: float, start: Start | None = None, origin: str = ""
) -> PretrainingRecipe:
    choices, preset = _Choices(settings, amount.tokens, speed, origin), PRESETS.get(str(settings.get("preset")))
    if start:
        asked = settings.get("tokenizer", {})
        if asked.get("lowercase") or asked.get("vocab_size", start.vocab_size) != start.vocab_size:
            raise LoomletError("The tokenizer comes with its model, and cannot be changed. Leave its settings out.")
        choices.settings = merge(settings, {"tokenizer.vocab_size": start.vocab_size})
    if preset:
        recipe, total = choices.add(preset)
        if settings["task"] != "elmo":
            choices.add({"batch.max_length": recipe.model.max_positions})
    elif settings["task"] == "word2vec":
        epochs = round(along(amount.tokens, {1e5: 30, 3e6: 8, 1e8: 3, 1e9: 1}))
        return choices.add({"budget.epochs": epochs, "schedule": {"name": "linear", "most_epochs": 3 * epochs}})[0]
    else:
        _, total = _adapting(choices, start) if start and start.model else _auto(choices, amount)
    return choices.add({"validation.most_tokens": int(min(max(0.02 * total, 4000), 400_000))})[0]


def warn_of_idle_settings(recipe: PretrainingRecipe) -> None:
    """Those that have been changed, and cannot have the effect that is hoped for."""
    usual = resolve_pretraining({"task": recipe.task}, Amount(1, 1), 1.0)
    for section in "model", "batch", "optimizer", "schedule":
        for key in getattr(recipe, section).differences(getattr(usual, section)):
            if re.fullmatch(IDLE[recipe.task], name := f"{section}.{key}"):
                log.warning("`%s` makes no use of %s.", recipe.task, name)
    length, positions = recipe.batch.max_length, recipe.model.max_positions
    if recipe.task in ("lm", "masked-lm") and not recipe.backbone and length != positions:
        log.warning(
            f"batch.max_length is {length:,} and model.max_positions {positions:,}, so only the first "
            f"{recipe.longest:,} positions are trained. Give both the same value."
        )


def _auto(choices: _Choices, amount: Amount) -> tuple[PretrainingRecipe, float]:
    tokens, task = amount.tokens, choices.settings["task"]
    writes = task != "masked-lm"
    fixed, _ = choices.add({
        "budget.epochs": round(along(tokens, {3e4: 30, 3e5: 16, 3e6: 6, 3e7: 1}) * (1 if writes else 3)),
        "model": {"width": ANY_WIDTH, "heads": 1},
        "tokenizer.vocab_size": int(min(max(round(4 * math.sqrt(tokens), -2), 500), 32000)),
        "optimizer": {"name": "muon", "momentum": 0.9, "betas": (0.9, 0.99), "clip": 1.0, "average": 0.05},
        "schedule.name": "trapezoid",
        "batch.tokens": int(min(max(round(tokens / 30, -2), 512), 4096)),
    })  # fmt: skip
    if task == "masked-lm" and amount.bytes_a_character > 2:  # or WordPiece would have no room for the characters
        choices.add({"tokenizer.vocab_size": max(fixed.tokenizer.vocab_size, 5000)})
    if task == "elmo":
        choices.add({"tokenizer.vocab_size": 2 * fixed.tokenizer.vocab_size})
    else:
        length = choices.settings.get("batch", {}).get("max_length") and fixed.batch.max_length
        choices.add(dict.fromkeys(["batch.max_length", "model.max_positions"], length or fixed.model.max_positions))
    if task == "lm" and "positions" not in choices.settings.get("model", {}):
        choices.add({"optimizer.freeze": ["stack.positions"]})  # short runs blur them, and then find neighbours late
    for layers, width in reversed(SHAPES):
        width = allowed_width(width, fixed.model)
        if task == "elmo":
            filters = [max(1, width * share // 16) for share in (1, 2, 3, 4, 6)]
            recipe, total = choices.add(
                {"model.width": width, "elmo": {"cells": 2 * width, "filters": filters, "highways": 1}}
            )
        else:
            recipe, total = choices.add({"model": {"layers": layers, "width": width, "ffn_width": 4 * width}})
        weights = stack_weights(recipe.model, recipe.elmo if task == "elmo" else None)
        if total * (1 if writes else 0.25) >= TOKENS_A_WEIGHT * weights and weights <= WEIGHTS_A_TOKEN * tokens:
            break
    if total > 4e7:  # a long run can afford fewer, steadier steps
        choices.add({"batch.tokens": min(32768, round(4096 * math.sqrt(total / 4e7)))})
    repeats = total / tokens * (1 if writes else 0.15)
    recipe, total = choices.add({
        "model.heads": 1 if task == "elmo" else head_count(recipe.model.width),
        "model.dropout": along(repeats, {2: 0.0, 8: 0.05, 15: 0.12, 40: 0.22, 200: 0.35}),
    })  # fmt: skip
    a_step = text_step_tokens(recipe, tokens)
    return choices.add(step_settings(recipe.optimizer.name, recipe.model.width, total / a_step, tokens / a_step))


def _adapting(choices: _Choices, start: Start) -> tuple[PretrainingRecipe, float]:
    assert start.model
    tokens, writes = choices.tokens, choices.settings["task"] == "lm"
    epochs = round(along(tokens, {1e4: 6, 2e5: 3, 2e6: 1}) * (1 if writes else 2))
    recipe, total = choices.add({
        "model": start.model.settings(),
        "masking.next_sentence": writes or start.has_pairs,
        "budget.epochs": epochs,
        "optimizer": {"name": "adamw", "betas": (0.9, 0.999), "eps": 1e-6, "weight_decay": 0.01, "clip": 1.0},
        "schedule": {"name": "linear", "most_epochs": 2 * epochs},
        "batch": {"tokens": 512 if tokens < 1e5 else 2048, "max_length": 512 if writes else 256},
        "checkpoint.every_seconds": 300,
    })  # fmt: skip
    check_shape_kept(recipe.model, start.model, recipe.backbone)
    return choices.add(adapting_steps(total / text_step_tokens(recipe, tokens), recipe.model.width))
