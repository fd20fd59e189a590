"""A network with all that it takes to use it on text, however it was stored."""

from collections.abc import Callable
from copy import replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from loomlet.arrays import Array
from loomlet.config.heads import StackConfig
from loomlet.data.vocabulary import Vocabulary
from loomlet.models.single import SingleStack

from .folder import Bundle


class StackBundle(Struct, frozen=True):
    config: StackConfig
    network: SingleStack
    vocabulary: Vocabulary

    def with_settings(self, settings: dict[str, dict[str, Any]]) -> StackBundle:
        """The same network, with those settings of those heads changed."""
        heads = {name: replace(head, **settings.get(name, {})) for name, head in self.config.heads.items()}
        return replace(self, config=replace(self.config, heads=heads))


class Stored(Struct, frozen=True):
    """An opened model whose weights are still on the disk. Until they are loaded, its network holds no values."""

    bundle: Bundle | StackBundle
    files: list[Path]  # that hold the weights
    weights: Callable[[], dict[str, Array]]  # contiguous fp32, under the network's own names

    @property
    def has_int8(self) -> bool:
        """Only Transformers do. The others run as they were trained."""
        return not (self.bundle.config.model.recurrent or getattr(self.bundle.config, "words", None))
