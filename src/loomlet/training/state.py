"""Where a run stands, and the checkpoint file that holds it.

A checkpoint is one safetensors file with the rest as JSON in its header, so one rename replaces it all.
Batches and dropout masks follow from the seed and the step, so there is no random state to keep.
"""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct, convert, structs
from msgspec.json import encode
from safetensors import SafetensorError, safe_open
from torch import Tensor

from loomlet.config.pretraining import PRESET_NAMES, PretrainingRecipe
from loomlet.config.recipe import Budget, Recipe, Training
from loomlet.config.schema import built_in
from loomlet.config.tuning import TuningRecipe
from loomlet.data.batching import Cursor
from loomlet.errors import LoomletError
from loomlet.store.folder import FORMAT_VERSION, check_version
from loomlet.store.tensors import write_tensors


class State[R: Training = Any](Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    recipe: R
    step: int = 0
    cursors: dict[str, Cursor] = {}  # by task
    updates: dict[str, int] = {}  # by parameter
    warm_at: float = 0.0

    tokens: int = 0
    step_seconds: float = 0.0  # in training steps alone
    loop_seconds: float = 0.0  # with validations and checkpoints
    budget_seconds: float = 0.0  # all that counts against the present `minutes`

    best_loss: float | None = None
    best_step: int = 0
    first_scores: dict[str, dict[str, Any]] = {}  # by task, under `validation.never_worse`
    first_seconds: float = 0.0  # that they took
    stale: int = 0  # validations since the best
    validated_tokens: int = 0
    validated_progress: float = 0.0
    history: list[dict[str, Any]] = []  # the lines of metrics.jsonl
    summary: dict[str, Any] = {}  # once finished

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.step_seconds if self.tokens else 0.0

    def renew(self, budget: Budget) -> None:
        epochs = min(cursor.epoch for cursor in self.cursors.values())
        if (budget.steps or math.inf) <= self.step or (budget.epochs or math.inf) <= epochs:
            raise LoomletError(
                f"This run has done {self.step:,} steps and {epochs:,} whole epochs. "
                "--steps and --epochs count from its start, so give a larger number."
            )
        schedule = structs.replace(self.recipe.schedule, most_epochs=None)
        self.recipe = structs.replace(self.recipe, budget=budget, schedule=schedule)
        self.budget_seconds, self.validated_progress, self.stale, self.summary = 0.0, 0.0, 0, {}


def save_checkpoint(path: Path, state: State, tensors: dict[str, Tensor]) -> None:
    write_tensors(path, tensors, {"state": encode(state, enc_hook=built_in).decode()})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise LoomletError(
            f"{path} is damaged. Restore it, or train a new model with --from {path.parent.parent}. {error}"
        ) from error


def load_state(path: Path) -> State:
    with _opened(path) as file:
        fields = json.loads(file.metadata()["state"])
        check_version(fields, path)
        task = fields["recipe"]["task"]
        kind = Recipe if task == "translate" else PretrainingRecipe if task in PRESET_NAMES else TuningRecipe
        return convert(fields, State[kind])  # type: ignore[valid-type]


def load_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """One at a time, each from a mapping of its own, since together they may be half of the memory."""
    with _opened(path) as file:
        names = file.offset_keys()
    for name in names:
        with _opened(path) as file:
            yield name, file.get_tensor(name)
