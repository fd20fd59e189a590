"""`train` and `resume`. PyTorch is imported only once the request is checked and on the disk."""

from __future__ import annotations  # or `inspect.signature` would look for `Model`

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loomlet.config.hardware import Hardware, hardware_of
from loomlet.config.model import ModelConfig
from loomlet.config.recipe import Budget
from loomlet.config.schema import given
from loomlet.errors import LoomletError
from loomlet.training.presets import check_settings
from loomlet.training.run_folder import Request, RunFolder
from loomlet.training.settings import anchored, overlay, read_settings
from loomlet.training.team import own_folder

from .inputs import Column, Columns, Data, as_paths, is_frame, write_frame

if TYPE_CHECKING:
    from .model import Model


def train(
    task: str | Path,
    data: Data = None,
    *,
    out: str | Path,
    valid: Data = None,
    from_: str | Path | None = None,
    preset: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    text: Columns = None,
    label: Column | None = None,
    choice: Columns = None,
    source: Column | None = None,
    target: Column | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    documents: str | None = None,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = "auto",
    precision: str | None = "auto",
    threads: int | None = None,
) -> Model:
    """Train a model into the new folder `out`, and return it.

    `task` is a task's name, a bundled recipe's name or a recipe file. `from_` is the model to fine-tune.
    `settings` takes any recipe key, such as `{"model.width": 256}`.
    """
    started, hardware = time.monotonic(), hardware_of(device, precision, threads)
    options = as_settings(
        from_=from_, preset=preset, minutes=minutes, epochs=epochs, steps=steps, seed=seed, text=text, label=label,
        choice=choice, source=source, target=target, header=header, sheet=sheet, documents=documents, name=name,
    )  # fmt: skip
    start_training(task, data, valid, overlay(dict(settings or {}), options), Path(out), hardware, started)
    return _load(out, hardware)


def resume(
    folder: str | Path,
    *,
    minutes: float | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
) -> Model:
    """Go on with a run, for what is left of its budget or with a new one, and return its model.

    `minutes` count from now; `epochs` and `steps` from the start of the run.
    """
    budget = Budget.checked({"minutes": minutes, "epochs": epochs, "steps": steps})
    hardware = given({"device": device, "precision": precision, "threads": threads})
    resume_training(Path(folder), budget, hardware, time.monotonic())
    return _load(folder, Hardware.checked(hardware))


def as_settings(**options: Any) -> dict[str, Any]:
    """The options that `train` has names for, as recipe keys."""
    keys = {"from_": "from"} | {unit: f"budget.{unit}" for unit in Budget.__struct_fields__}
    return {keys.get(name, name): value for name, value in given(options).items()}


def start_training(
    task: str | Path, data: Data, valid: Data, changes: dict[str, Any], out: Path, hardware: Hardware, started: float
) -> dict[str, Any]:
    settings, inputs = read_settings(task), given({"data": data, "valid": valid})
    check_settings(settings, str(task))
    is_whole = settings.get("model", {}).keys() >= set(ModelConfig.__struct_fields__)  # as a run's own recipe is
    if is_whole and changes.get("preset") not in (None, settings.get("preset")):
        raise LoomletError(
            f"{task} settles the model, so --preset would not change it. Give the task and its data in its place."
        )
    if "data" in inputs:  # a recipe's validation files belong with its own data
        settings.pop("valid", None)
    frames = {key: frame for key, frame in inputs.items() if is_frame(frame)}
    paths = {key: as_paths(entry) for key, entry in inputs.items() if key not in frames}
    settings = overlay(settings, anchored(changes | paths, Path.cwd()))
    settings |= {key: [f"checkpoint/{key}.jsonl"] for key in frames}
    asked = check_settings(settings)
    if not asked.data and not settings.get("tasks"):
        raise LoomletError("There is no data to train on. Give a table, or for a translator two line-aligned files.")
    if asked.backbone and asked.validation.seed is None:  # another seed would hold out what that model has learnt
        with suppress(LoomletError):  # a published model has no recipe
            earlier = check_settings(read_settings(Path(asked.backbone, "recipe.yaml")))
            settings = overlay(settings, {"validation.seed": earlier.split_seed})

    request = Request(settings=settings, hardware=hardware)
    with own_folder(out.expanduser(), resuming=False) as path, (folder := RunFolder(path)).created():
        for key, frame in frames.items():
            write_frame(frame, folder.path / settings[key][0])
        folder.record(request)
        from loomlet.training.run import begin_run

        return begin_run(folder, request, started)


def resume_training(path: Path, budget: Budget, hardware: dict[str, Any], started: float) -> dict[str, Any]:
    with own_folder(path.expanduser(), resuming=True) as own, (folder := RunFolder(own)).reopened() as request:
        from loomlet.training.run import resume_run

        request.hardware = Hardware.checked(request.hardware.settings() | hardware)
        return resume_run(folder, request, started, budget)


def _load(folder: str | Path, hardware: Hardware) -> Model:
    from .loading import load

    return load(folder, **hardware.settings())
