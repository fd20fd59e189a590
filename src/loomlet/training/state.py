"""Where a run stands, and the checkpoint file that holds it.

A checkpoint is one safetensors file with the rest as JSON in its header, so one rename replaces it all.
Batches and dropout masks follow from the seed and the step, so there is no random state to keep.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from loomlet.config.recipe import Recipe
from loomlet.data.batching import Cursor
from loomlet.errors import LoomletError
from loomlet.files import replacing
from loomlet.store.folder import FORMAT_VERSION, check_version


class State(BaseModel):
    format_version: int = FORMAT_VERSION
    recipe: Recipe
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
    stale: int = 0  # validations since the best
    validated_tokens: int = 0
    validated_progress: float = 0.0
    history: list[dict[str, Any]] = []  # the lines of metrics.jsonl
    summary: dict[str, Any] = {}  # once finished

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.step_seconds if self.tokens else 0.0


def save_checkpoint(path: Path, state: State, tensors: dict[str, Tensor]) -> None:
    with replacing(path) as draft:
        try:
            save_file(
                {name: x.detach().cpu() for name, x in tensors.items()},
                draft,
                {"state": state.model_dump_json()},
            )
        except SafetensorError as error:
            raise LoomletError(f"{path} could not be written; any earlier checkpoint is intact. {error}") from error


def load_checkpoint(path: Path) -> tuple[State, dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()["state"])
            check_version(fields, path)
            return State.model_validate(fields), {name: file.get_tensor(name) for name in file.offset_keys()}
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise LoomletError(f"{path} is damaged. Restore it, or delete it to train from the start. {error}") from error
