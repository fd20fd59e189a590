"""A translator, as users hold it."""

from collections.abc import Iterable
from typing import overload

from loomlet.config.recipe import DecodingConfig
from loomlet.data.token_cache import in_lists
from loomlet.ops import Engine
from loomlet.store.folder import Bundle
from loomlet.tasks.translating import Translation, translate

from .model import Model, checked_text

WINDOW = 2048  # texts sorted into batches together


class Translator(Model):
    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        super().__init__(engine)
        self.bundle = bundle

    @overload
    def translate(self, texts: str, *, beam: int | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, texts: Iterable[str], *, beam: int | None = None) -> list[str]: ...

    def translate(self, texts: str | Iterable[str], *, beam: int | None = None) -> str | list[str]:
        """One translation for each text. `beam=1` is greedy search."""
        if isinstance(texts, str):
            return self.translate([texts], beam=beam)[0]
        return [translation.text for translation in self.translations(texts, beam=beam)]

    def translations(self, texts: Iterable[str], *, beam: int | None = None) -> list[Translation]:
        """The same as objects, with `text`, `confidence` and `flags`."""
        config = self.bundle.config.decoding
        config = config if beam is None else DecodingConfig.checked(config.model_dump() | {"beam": beam})
        checked = map(checked_text, [texts] if isinstance(texts, str) else texts)
        with self.engine.running():
            return [each for window in in_lists(checked, WINDOW) for each in translate(self.bundle, window, config)]
