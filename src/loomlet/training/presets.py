"""Presets: the settings that a recipe starts from."""

from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, merge

from .recipe_files import overlay

_BASE = {  # the schema's defaults are the paper's model, optimizer and schedule
    "tokenizer.vocab_size": 37000,
    "batch": {"tokens": 3125, "accumulate": 8},
    "optimizer.average": 0.07,  # its last five checkpoints span about that share of the run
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


def apply_preset(preset: Settings, settings: Settings, origin: str = "") -> Recipe:
    """The user's settings over the preset's. Unless either names a rate, it is the paper's for that width."""
    merged = overlay(preset, settings)
    recipe = Recipe.checked(merged, origin)
    if "rate" in merged.get("optimizer", {}):
        return recipe
    peak = (recipe.model.width * max(recipe.schedule.warmup, 100)) ** -0.5
    return Recipe.checked(merge(merged, {"optimizer.rate": peak}))


def check_settings(settings: Settings, origin: str = "") -> Recipe:
    """Find mistakes before any slow work. The recipe given back lacks what `auto` will choose."""
    auto = {"model.heads": 1, "model.width": 720_720}  # stand-ins that fit any width and up to 16 heads
    return apply_preset(PRESETS.get(str(settings.get("preset")), auto), settings, origin)
