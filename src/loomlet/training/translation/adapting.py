"""The settings for adapting a translator to more pairs."""

from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, merge
from loomlet.data.corpus import Corpus
from loomlet.errors import LoomletError
from loomlet.store.folder import Bundle

from ..costs import step_tokens, translation_workload
from ..rules import adapting_steps, along, check_shape_kept
from ..settings import apply_preset
from .auto import PLACEHOLDERS, epoch_tokens


def adapting_recipe(settings: Settings, start: Bundle, corpus: Corpus, speed: float) -> Recipe:
    config, tokens = start.config, epoch_tokens(corpus)
    epochs = round(along(tokens, {2e3: 20, 1e5: 8, 1e6: 3, 1e7: 1}))
    preset = merge({
        "model": config.model.settings() | {"dropout": max(0.1, config.model.dropout)},
        "decoding": config.decoding.settings(),
        "budget.epochs": epochs,
        "optimizer": {"name": "adamw", "eps": 1e-6, "weight_decay": 0.01, "clip": 1.0},
        "schedule": {"name": "linear", "most_epochs": 2 * epochs},
        "batch.tokens": int(min(max(tokens // 30, 256), 2048)),
        "augment.placeholders": PLACEHOLDERS * config.carries,
        "validation": {"at_start": True, "never_worse": True},
    })  # fmt: skip
    recipe = apply_preset(preset, settings)
    check_shape_kept(recipe.model, config.model, recipe.backbone)
    changed = ["tokenizer"] * (recipe.tokenizer != Recipe(task="translate").tokenizer)
    changed += ["augment"] * bool(not config.carries and any(recipe.augment.settings().values()))
    if changed:
        raise LoomletError(f"`{changed[0]}` cannot be set when adapting {recipe.backbone}. Leave it out.")
    total, _ = translation_workload(recipe, start.network.vocab_size, corpus.count, tokens, speed)
    steps = min(total, 2 * epochs * tokens) / step_tokens(recipe.batch, corpus.count, tokens)
    return apply_preset(merge(preset, adapting_steps(steps, config.model.width)), settings)
