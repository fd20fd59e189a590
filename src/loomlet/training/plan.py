"""What a run needs to know of the model that it trains."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from torch import Tensor

from loomlet.config.pretraining import PretrainingRecipe
from loomlet.config.recipe import Recipe
from loomlet.config.tuning import TuningRecipe
from loomlet.errors import LoomletError
from loomlet.machine import memory
from loomlet.models.network import Network
from loomlet.tasks import Scores, Task

from .state import State

OffTheClock = Callable[[], AbstractContextManager[None]]  # for downloads, which no budget counts


class Plan(Protocol):
    """Making one reads the data, settles the recipe, builds the model and tells the user of them."""

    @property
    def recipe(self) -> Recipe | TuningRecipe | PretrainingRecipe: ...
    @property
    def network(self) -> Network: ...
    @property
    def tasks(self) -> dict[str, Task]: ...
    @property
    def seconds(self) -> float:
        """About how long the budget will take."""

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None: ...

    def conclude(self, folder: Path, state: State, scores: dict[str, Scores]) -> Scores:
        """Write the card and any report, and give the scores as the user is to see them."""


def check_memory(weights: int) -> None:
    needed = 20 * weights  # with their gradients, moments and the best so far
    if needed > (present := memory()):
        raise LoomletError(
            f"This model needs over {needed / 1e9:,.0f} GB to train, and there are {present / 1e9:,.0f}. "
            "Lower model.width, model.ffn_width or the number of layers."
        )
