"""Checking a user's settings over the presets of their task."""

from loomlet.config.pretraining import PRESET_NAMES, PretrainingRecipe
from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, suggest
from loomlet.config.tuning import TuningRecipe
from loomlet.data.corpus import Corpus
from loomlet.errors import LoomletError

from .pretraining.auto import Amount, resolve_pretraining
from .settings import TASKS
from .translation.presets import resolve
from .tuning.auto import checked_tuning


def check_settings(settings: Settings, origin: str = "") -> Recipe | TuningRecipe | PretrainingRecipe:
    """Find mistakes before any slow work, by resolving the settings for an imagined corpus."""
    if (task := settings.get("task")) is not None and task not in TASKS:
        raise LoomletError(f"{origin or 'The recipe'}: there is no task {task!r}. {suggest(str(task), list(TASKS))}")
    if task in PRESET_NAMES:
        return resolve_pretraining(settings, Amount(1e6, 1), 1e11, origin=origin)
    if task != "translate" and (task or settings.keys() & {"tasks", "from"}):
        return checked_tuning(settings, origin)
    return resolve(settings, Corpus(list, 10_000, 0, 10**6, 10**6), 1e11, origin)
