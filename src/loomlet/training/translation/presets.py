"""A translator's presets: the papers', or else those that suit the data and the budget."""

from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, merge
from loomlet.data.corpus import Corpus

from ..settings import apply_preset
from .auto import PLACEHOLDERS, auto_recipe

_BASE = {  # the schema's defaults are the paper's model, optimizer and schedule
    "tokenizer.vocab_size": 37000,
    "batch": {"tokens": 3125, "accumulate": 8},
    "optimizer.average": 0.07,  # its last five checkpoints span about that share of the run
    "validation.patience": 5,
    "augment.placeholders": PLACEHOLDERS,
    "budget.steps": 100_000,
}

PRESETS: dict[str, Settings] = {
    "base": _BASE,
    "big": merge(_BASE, {
        "model": {"width": 1024, "heads": 16, "ffn_width": 4096, "dropout": 0.3},
        "optimizer.average": 0.04,
        "budget.steps": 300_000,
    }),
    "classic": {
        "model": {
            "layers": 2, "decoder_layers": 2, "width": 128, "heads": 8, "ffn_width": 512,
            "norm_first": True, "max_positions": 5000, "tie_embeddings": False, "output_bias": True,
            "dropout": 0.3, "activation_dropout": 0.3, "embedding_init": "xavier",
        },
        "tokenizer": {"kind": "words", "vocab_size": None},
        "schedule.warmup": 10_000,
        "batch.examples": 32,
        "budget.epochs": 20,
    },
}  # fmt: skip


def resolve(settings: Settings, corpus: Corpus, speed: float, origin: str = "") -> Recipe:
    """The whole recipe for this corpus, on a machine of this speed."""
    preset = PRESETS.get(str(settings.get("preset")))
    return apply_preset(preset, settings, origin) if preset else auto_recipe(settings, corpus, speed, origin)
