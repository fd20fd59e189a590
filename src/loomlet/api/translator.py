"""A translator, as users hold it."""

from collections.abc import Iterable
from typing import TypedDict, Unpack, overload

from loomlet.config.generation import Lengths
from loomlet.config.recipe import DecodingConfig
from loomlet.data.token_cache import in_lists
from loomlet.ops import Engine
from loomlet.store.folder import Bundle
from loomlet.tasks.translating import Translation, translate

from .model import Model, checked_text

WINDOW = 2048  # texts sorted into batches together


class Options(TypedDict, total=False):
    beam: int | None  # 1 is greedy search
    min_tokens: int
    max_tokens: int | None


class Translator(Model):
    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        super().__init__(engine)
        self.bundle = bundle

    @overload
    def translate(self, texts: str, **options: Unpack[Options]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, texts: Iterable[str], **options: Unpack[Options]) -> list[str]: ...

    def translate(self, texts: str | Iterable[str], **options: Unpack[Options]) -> str | list[str]:
        """One translation for each text."""
        found = [translation.text for translation in self.translations(texts, **options)]
        return found[0] if isinstance(texts, str) else found

    def translations(self, texts: str | Iterable[str], *, beam: int | None = None, min_tokens: int = 0,
                     max_tokens: int | None = None) -> list[Translation]:  # fmt: skip
        """The same as objects, with `text`, `confidence` and `flags`."""
        config = self.bundle.config.decoding
        config = config if beam is None else DecodingConfig.checked(config.model_dump() | {"beam": beam})
        lengths = Lengths.checked({"min_tokens": min_tokens, "max_tokens": max_tokens})
        windows = in_lists(map(checked_text, [texts] if isinstance(texts, str) else texts), WINDOW)
        with self.engine.running():
            return [each for window in windows for each in translate(self.bundle, window, config, lengths)]
