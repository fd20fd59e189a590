"""The `auto` preset."""

from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings
from loomlet.data.corpus import Corpus

from .presets import apply_preset


def auto_recipe(settings: Settings, corpus: Corpus, speed: float) -> Recipe:
    preset = {
        "model": {"layers": 4, "decoder_layers": 2, "width": 128, "heads": 4, "ffn_width": 512, "norm_first": True, "dropout": 0.05},
        "tokenizer.vocab_size": 5000,
        "optimizer": {"name": "muon", "rate": 0.01, "weight_decay": 0.1, "average": 0.05},
        "schedule": {"name": "trapezoid", "warmup": 100},
        "budget.epochs": 10,
    }
    return apply_preset(preset, settings)


def estimated_seconds(recipe, vocab, pairs, tokens, speed):
    return 0
