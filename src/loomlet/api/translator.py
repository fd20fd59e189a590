"""A translator, as users hold it."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack, overload

from loomlet.config.generation import DecodingConfig, Lengths
from loomlet.data.glossary import Glossary
from loomlet.data.language import differ
from loomlet.data.windowing import in_windows
from loomlet.errors import LoomletError
from loomlet.files import check_out, output_file
from loomlet.messages import log
from loomlet.ops import Engine
from loomlet.progress import progress
from loomlet.store.folder import Bundle
from loomlet.tasks.translating import Translation, translate

from .inputs import as_paths, each_text
from .model import Model, checked_text

if TYPE_CHECKING:
    from loomlet.tasks.attention import Attention

File = str | PathLike[str]
Terms = File | Sequence[File] | Mapping[str, str] | Glossary | None  # the paths of tables, or the terms themselves


def _paths(terms: Terms) -> list[Path]:
    is_read = terms is None or isinstance(terms, Mapping | Glossary)
    return [] if is_read else as_paths(terms, "A glossary", "a dict of terms")


class Options(TypedDict, total=False):
    beam: int | None  # 1 is greedy search
    glossary: Terms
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

    def translations(self, texts: str | Iterable[str], *, beam: int | None = None, glossary: Terms = None,
                     min_tokens: int = 0, max_tokens: int | None = None) -> list[Translation]:  # fmt: skip
        """The same as objects, with `text`, `confidence` and `flags`."""
        config, terms = self.bundle.config.decoding, self.glossary(glossary)
        config = config if beam is None else DecodingConfig.checked(config.settings() | {"beam": beam})
        lengths = Lengths.checked({"min_tokens": min_tokens, "max_tokens": max_tokens})
        windows = in_windows(each_text(texts), lambda text: [text])
        with self.engine.running():
            return [each for window in windows for each in translate(self.bundle, window, config, lengths, terms)]

    def glossary(self, terms: Terms) -> Glossary | None:
        """The terms, ready for many calls."""
        if isinstance(terms, Mapping):
            return Glossary((checked_text(x), checked_text(y)) for x, y in terms.items()) if terms else None
        if terms is None or isinstance(terms, Glossary):
            return terms
        return Glossary.read(paths, self.bundle.config.languages) if (paths := _paths(terms)) else None

    def translate_xliff(self, path: File, out: File | None, **options: Unpack[Options]) -> list[Translation]:
        """Copy the file to `out` or standard output with its empty targets filled, and give those."""
        from loomlet.data.xliff import Xliff

        path, out = Path(path).expanduser(), None if out is None else Path(out).expanduser()
        check_out(out, path, *_paths(options.get("glossary")))
        xliff, found, own = Xliff(path), list[Translation](), self.bundle.config.languages
        for theirs in xliff.languages:
            if differ(own, theirs):
                raise LoomletError(
                    f"{path} is from {theirs[0]} to {theirs[1]}, and the model translates from {own[0]} to {own[1]}. "
                    "Use another model, or correct `languages` in its config.json."
                )
        options["glossary"] = self.glossary(options.get("glossary"))
        with progress("Translating") as show:
            for window in in_windows(xliff.sources, lambda text: [text]):
                found += self.translations(window, **options)
                show(len(found) / len(xliff.segments), f"{len(found):,} units")
        with output_file(out) as file:
            file.write(xliff.filled([each.text for each in found]))
        log.info(f"Targets filled: {len(found):,}. With flags: {sum(bool(each.flags) for each in found):,}.")
        if xliff.unmatched:
            log.warning(f"Sentences left out, since their unit's target has no place for them: {xliff.unmatched:,}.")
        return found

    def attention(self, text: str, kind: str | None = None) -> Attention:
        """The weights while it translates a sentence: "cross" (the default), "encoder" or "decoder"."""
        from loomlet.tasks.attention import translator_attention

        with self.engine.running():
            return translator_attention(self.bundle, checked_text(text), kind or "cross")
