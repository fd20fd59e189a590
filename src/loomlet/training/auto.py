"""The presets `auto`, `lstm` and `gru`: a model and its training settings, from the amount of data and the budget.

Two numbers decide nearly everything. The tokens that the budget pays for set the size of the model, and
the number of times that it will see each pair sets how hard it is regularised. The constants were tuned
on runs of up to 30 minutes at widths up to 192; beyond that they follow the same trends, unmeasured.
"""

import math

import numpy as np

from loomlet.config.model import ModelConfig
from loomlet.config.recipe import BatchConfig, Recipe
from loomlet.config.schema import Settings, merge
from loomlet.data.corpus import Corpus

from .settings import apply_preset
from .team import processes

BYTES_A_TOKEN = 4.2
ANY_WIDTH = math.lcm(*range(1, 33), 64, 128)  # divides into any usual number of heads
# Encoder blocks, decoder blocks, width, feed-forward width. A deep encoder is worth more than a deep decoder.
SHAPES = [(3, 2, 128, 256), (4, 2, 128, 512), (4, 3, 192, 512), (4, 3, 256, 1024), (6, 3, 384, 1536), (6, 6, 512, 2048)]
TOKENS_A_WEIGHT = 5  # the least training that a larger shape must get
WEIGHTS_A_TOKEN = 8  # the most that the data can support
PLACEHOLDERS = 0.05
CONSISTENCY_FROM = 45  # epochs, from which a second pass over each batch is worth more than a new batch


def block_weights(model: ModelConfig) -> int:
    if model.recurrent:
        gates = 4 if model.recurrent == "lstm" else 3
        return (gates * (6 * model.layers + 2 * model.decoder_layers - 1) + 8) * model.width**2
    attention, ffn = 4 * model.width**2, 2 * model.width * model.ffn_width
    return model.layers * (attention + ffn) + model.decoder_layers * (2 * attention + ffn)


def step_tokens(batch: BatchConfig, examples: float, tokens: float) -> float:
    """In data of that many examples and tokens."""
    each = batch.examples * tokens / examples if batch.examples else batch.tokens
    return min(tokens, each) * batch.accumulate * processes()


def workload(recipe: Recipe, vocab_size: int, pairs: int, tokens: float, speed: float) -> tuple[float, float]:
    """Roughly how many target tokens the budget pays for, and how many seconds they take."""
    model, budget, a_step = recipe.model, recipe.budget, step_tokens(recipe.batch, pairs, tokens)
    cost = 6.0 * (block_weights(model) + vocab_size * model.width) * (2 if recipe.loss.consistency else 1)
    cost += block_weights(model) * (26 * model.width if recipe.optimizer.name == "muon" else 0) / a_step
    cost += 400 * (block_weights(model) + vocab_size * model.width) / a_step  # the update is bound by memory
    if budget.minutes:
        return 60 * budget.minutes * speed / cost, 60 * budget.minutes
    total = budget.steps * a_step if budget.steps else (budget.epochs or 1) * tokens
    return total, total * cost / speed


def along(x: float, points: dict[float, float]) -> float:
    """Interpolate between the points, on a logarithmic axis."""
    return round(float(np.interp(math.log(x), np.log(list(points)), list(points.values()))), 3)


def auto_recipe(settings: Settings, corpus: Corpus, speed: float, origin: str = "") -> Recipe:
    """Each choice is made in the light of the earlier ones, and of whatever the user has set."""
    tokens = corpus.target_bytes / BYTES_A_TOKEN + corpus.count  # in an epoch
    vocab_size = int(np.clip(round(5 * math.sqrt((corpus.source_bytes + corpus.target_bytes) / 4), -2), 500, 32000))
    preset = merge({
        "budget.epochs": round(along(tokens, {3e4: 80, 5e5: 24, 5e6: 8, 1e8: 2})),
        "model": {"norm_first": True, "heads": 1},
        "tokenizer.vocab_size": vocab_size,
        "optimizer": {"name": "muon", "momentum": 0.9, "clip": 1.0, "average": 0.05},
        "schedule.name": "trapezoid",
        "batch.tokens": int(np.clip(round(tokens / 30, -2), 256, 2048)),
        "decoding.length_penalty": 1.0,
    })  # fmt: skip
    if settings.get("preset") in ("lstm", "gru"):
        preset["model"]["recurrent"] = settings["preset"]
    # Stand-ins that suit any other setting show what the user has fixed.
    fixed = apply_preset(merge(preset, {"model": {"width": ANY_WIDTH, "tie_embeddings": False}}), settings, origin)
    words, multiple = fixed.tokenizer.kind == "words", fixed.model.heads

    def choose(choices: Settings) -> tuple[Recipe, float]:
        preset.update(merge(preset, choices))
        recipe = apply_preset(preset, settings, origin)
        return recipe, workload(recipe, recipe.tokenizer.vocab_size or vocab_size, corpus.count, tokens, speed)[0]

    for layers, decoder_layers, width, ffn_width in reversed(SHAPES):
        actual = -(-width // multiple) * multiple if fixed.model.width == ANY_WIDTH else fixed.model.width
        shape = {"layers": layers, "decoder_layers": decoder_layers, "ffn_width": ffn_width * actual // width}
        shape |= {"layers": 1, "decoder_layers": 1} if fixed.model.recurrent else {}
        recipe, total = choose({"model": shape | {"width": actual, "tie_embeddings": not words}})
        weights = block_weights(recipe.model)
        if total >= TOKENS_A_WEIGHT * weights and weights <= WEIGHTS_A_TOKEN * tokens:
            break

    width, epochs = recipe.model.width, total / tokens
    if total > 4e7:  # a long run can afford fewer, steadier steps
        choose({"batch.tokens": min(8192, round(preset["batch"]["tokens"] * math.sqrt(total / 4e7)))})
    recipe, total = choose({
        "model.heads": head_count(width),
        "model.dropout": along(epochs, {2: 0.0, 5: 0.03, 22: 0.1, 45: 0.15, 200: 0.25}),
        "loss.consistency": 1.0 if epochs >= CONSISTENCY_FROM else 0.0,
        "augment.reverse": 0.5 if epochs >= 12 and not words else 0.0,
        "augment.placeholders": 0.0 if words else PLACEHOLDERS,
        "augment.subword_dropout": 0.05 if epochs >= 35 else 0.0,
    })  # fmt: skip

    a_step = step_tokens(recipe.batch, corpus.count, tokens)
    return choose(step_settings(recipe.optimizer.name, width, total / a_step, tokens / a_step))[0]


def head_count(width: int) -> int:
    most = max(1, width // (32 if width <= 256 else 64))
    return max(n for n in range(1, most + 1) if width % n == 0)


def step_settings(optimizer: str, width: int, steps: float, an_epoch: float) -> Settings:
    """The rate, decay and warm-up for a model that starts from nothing."""
    muon = optimizer == "muon"
    rate = along(steps, {1000: 0.01, 5000: 0.007, 100_000: 0.004}) * math.sqrt(128 / max(width, 128))
    # Weight decay makes the weights forget over 1 / (rate · decay) steps: a few epochs, or a part of the run.
    memory = max(100.0, min(2.5 * an_epoch, 0.4 * steps))
    return {
        "optimizer.rate": round(rate if muon else rate / 3, 5),
        "optimizer.weight_decay": round(1 / (rate * memory), 3) if optimizer in ("muon", "adamw") else 0,
        "schedule.warmup": int(min(100 if muon else 500, steps / 8)),
    }


def adapting_steps(steps: float, width: int, caution: float = 1) -> Settings:
    """The rate and warm-up for a model that is already trained. Long runs and wide models get lower rates."""
    rate = 1e-5 * along(max(steps, 1), {100: 8, 600: 6.25, 3000: 4.5, 30_000: 2.5}) * (768 / width) ** 1.5 * caution
    return {"optimizer.rate": float(f"{rate:.3g}"), "schedule.warmup": int(min(steps / 10, 1000))}
