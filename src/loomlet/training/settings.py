"""Where a recipe's settings come from (YAML files, `--set`, presets), and how they combine."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from loomlet.config.pretraining import PRESET_NAMES
from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings, given, merge, suggest
from loomlet.config.tuning import TUNING_TASKS
from loomlet.data.limits import LARGEST_RECIPE
from loomlet.data.text import read_text
from loomlet.errors import LoomletError

from .recipe_text import from_yaml

TASKS = "translate", *TUNING_TASKS, *PRESET_NAMES
BUNDLED = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yaml"))}


def read_settings(name: str | Path) -> Settings:
    """The settings that a task's name, a bundled recipe's name or a recipe file stands for."""
    if name in TASKS:
        return {"task": name}
    path = BUNDLED.get(str(name), Path(name))
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise LoomletError(
            f"{name} is not a task, a bundled recipe or a .yaml file. {suggest(str(name), [*TASKS, *BUNDLED])}"
        )
    settings = from_yaml(read_text(path, LARGEST_RECIPE), str(path))
    if not isinstance(settings, dict):
        raise LoomletError(f"{path} must hold `key: value` lines, starting with one such as `task: translate`.")
    parent = settings.pop("extends", None)
    if parent is not None and str(parent) not in BUNDLED:
        raise LoomletError(f"{path} can extend only a bundled recipe. {suggest(str(parent), list(BUNDLED))}")
    filled = given(settings)  # an empty section is no change
    return overlay(read_settings(parent) if parent else {}, anchored(merge(filled), path.parent))


def overlay(below: Settings, above: Settings) -> Settings:
    """Merge settings. A budget replaces any other, and so does a batch size."""
    above, below = merge(above), merge(below)
    if isinstance(above.get("budget"), dict) and all(value is None for value in above["budget"].values()):
        del above["budget"]
    if "budget" in above:
        below.pop("budget", None)
    if isinstance(above.get("batch"), dict) and "tokens" in above["batch"]:
        below = merge(below, {"batch.examples": None})
    return merge(below, above)


def apply_preset(preset: Settings, settings: Settings, origin: str = "") -> Recipe:
    """The user's settings over the preset's. Unless either names a rate, it is the paper's for that width."""
    merged = overlay(preset, settings)
    recipe = Recipe.checked(merged, origin)
    if "rate" in merged.get("optimizer", {}):
        return recipe
    peak = (recipe.model.width * max(recipe.schedule.warmup, 100)) ** -0.5
    return Recipe.checked(merge(merged, {"optimizer.rate": peak}))


def anchored(settings: Settings, folder: Path) -> Settings:
    """The settings with their data as lists, and their paths absolute, taken from `folder`."""

    def absolute(path: str | Path) -> str:
        return str(folder.absolute() / Path(path).expanduser())

    settings = with_data_paths(settings, absolute)
    for key in settings.keys() & {"from", "tokenizer.from"}:
        if isinstance(model := settings[key], Path) or (isinstance(model, str) and Path(absolute(model)).exists()):
            settings[key] = absolute(model)
    if isinstance(settings.get("tokenizer"), dict):
        settings["tokenizer"] = anchored(settings["tokenizer"], folder)
    return settings


def with_data_paths(settings: Settings, change: Callable[[str | Path], str]) -> Settings:
    def changed(entry: Any) -> Any:
        if isinstance(entry, dict) and "path" in entry:
            return entry | {"path": changed(entry["path"])}
        return change(entry) if isinstance(entry, str | Path) else entry

    settings = dict(settings)
    for key in settings.keys() & {"data", "valid"}:
        entries = settings[key] if isinstance(settings[key], list | tuple) else [settings[key]]
        settings[key] = list(map(changed, entries))
    if isinstance(tasks := settings.get("tasks"), dict):
        settings["tasks"] = {key: with_data_paths(x, change) if isinstance(x, dict) else x for key, x in tasks.items()}
    return settings


def parse_assignments(assignments: Sequence[str]) -> Settings:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise LoomletError(f"--set takes KEY=VALUE, such as model.width=256, not {assignment!r}.")
        settings[key.strip()] = from_yaml(value, f"--set {assignment}")
    return settings
