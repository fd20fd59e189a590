"""Presets: the settings that a recipe starts from."""

from loomlet.config.pretraining import PRESET_NAMES, PretrainingRecipe
from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, merge, suggest
from loomlet.config.tuning import TuningRecipe
from loomlet.data.corpus import Corpus
from loomlet.errors import LoomletError

from .auto import PLACEHOLDERS, auto_recipe
from .pretraining.presets import Amount, resolve_pretraining
from .settings import TASKS, apply_preset
from .tuning.auto import checked_tuning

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


def check_settings(settings: Settings, origin: str = "") -> Recipe | TuningRecipe | PretrainingRecipe:
    """Find mistakes before any slow work, by resolving the settings for an imagined corpus."""
    if (task := settings.get("task")) is not None and task not in TASKS:
        raise LoomletError(f"{origin or 'The recipe'}: there is no task {task!r}. {suggest(str(task), list(TASKS))}")
    if task in PRESET_NAMES:
        return resolve_pretraining(settings, Amount(1e6, 1), 1e11, origin=origin)
    if task != "translate" and (task or settings.keys() & {"tasks", "from"}):
        return checked_tuning(settings, origin)
    return resolve(settings, Corpus(list, 10_000, 0, 10**6, 10**6), 1e11, origin)
