"""The presets `auto`, `lstm` and `gru`: a model and its training settings, from the amount of data and the budget.

Two numbers decide nearly everything. The tokens that the budget pays for set the size of the model, and
the number of times that it will see each pair sets how hard it is regularised. The constants were tuned
on runs of up to 30 minutes at widths up to 192; beyond that they follow the same trends, unmeasured.
"""

import math

import numpy as np

from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, merge
from loomlet.data.corpus import Corpus

from ..costs import BYTES_A_TOKEN, step_tokens, translation_workload, translator_weights
from ..rules import ANY_WIDTH, allowed_width, along, head_count, step_settings
from ..settings import apply_preset

# Encoder blocks, decoder blocks, width, feed-forward width. A deep encoder is worth more than a deep decoder.
SHAPES = [(3, 2, 128, 256), (4, 2, 128, 512), (4, 3, 192, 512), (4, 3, 256, 1024), (6, 3, 384, 1536), (6, 6, 512, 2048)]
TOKENS_A_WEIGHT = 5  # the least training that a larger shape must get
WEIGHTS_A_TOKEN = 8  # the most that the data can support
PLACEHOLDERS = 0.05
CONSISTENCY_FROM = 45  # epochs, from which a second pass over each batch is worth more than a new batch


def epoch_tokens(corpus: Corpus) -> float:
    """A guess, for the target side."""
    return corpus.target_bytes / BYTES_A_TOKEN + corpus.count


def auto_recipe(settings: Settings, corpus: Corpus, speed: float, origin: str = "") -> Recipe:
    """Each choice is made in the light of the earlier ones, and of whatever the user has set."""
    tokens = epoch_tokens(corpus)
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
    words = fixed.tokenizer.kind == "words"

    def choose(choices: Settings) -> tuple[Recipe, float]:
        preset.update(merge(preset, choices))
        recipe = apply_preset(preset, settings, origin)
        size = recipe.tokenizer.vocab_size or vocab_size
        return recipe, translation_workload(recipe, size, corpus.count, tokens, speed)[0]

    for layers, decoder_layers, width, ffn_width in reversed(SHAPES):
        actual = allowed_width(width, fixed.model)
        shape = {"layers": layers, "decoder_layers": decoder_layers, "ffn_width": ffn_width * actual // width}
        shape |= {"layers": 1, "decoder_layers": 1} if fixed.model.recurrent else {}
        recipe, total = choose({"model": shape | {"width": actual, "tie_embeddings": not words}})
        weights = translator_weights(recipe.model)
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
