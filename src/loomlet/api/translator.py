"""`load`, and the translator that it returns."""

from collections.abc import Iterable
from pathlib import Path
from typing import overload

from loomlet.config.recipe import DecodingConfig, hardware_of
from loomlet.data.token_cache import in_lists
from loomlet.errors import LoomletError
from loomlet.ops import Engine
from loomlet.runtime.choice import choose
from loomlet.store.folder import Bundle
from loomlet.tasks.translating import Translation, translate

WINDOW = 2048  # texts sorted into batches together


class Translator:
    """A trained translation model. Several threads may use one at once."""

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.bundle, self.engine = bundle, engine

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
        checked = map(_checked_text, [texts] if isinstance(texts, str) else texts)
        with self.engine.running():
            return [each for window in in_lists(checked, WINDOW) for each in translate(self.bundle, window, config)]


def _checked_text(text: object) -> str:
    try:
        str.encode(text)  # type: ignore[arg-type]
    except (TypeError, UnicodeError):
        raise LoomletError(f"Only valid strings can be translated, not {text!r:.80}.") from None
    return str(text)


def load(
    model: str | Path, *, device: str | None = "auto", precision: str | None = "auto", threads: int | None = None
) -> Translator:
    """Open a folder that `train` wrote."""
    choice = choose(hardware_of(device, precision, threads))
    bundle = Bundle.open(Path(model).expanduser())
    bundle.network.requires_grad_(False).to(choice.engine.device)
    return Translator(bundle, choice.ready())
