"""The models that a server has loaded. A request picks one by its name here, and can reach no other."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from pydantic_core import from_json

from loomlet.api.language_model import LanguageModel
from loomlet.api.model import Model
from loomlet.api.translator import Translator
from loomlet.tasks.kinds import KINDS

from .crew import Crew
from .limits import MOST_TOKENS
from .replies import Refusal
from .worker import Run

CHARACTERS_A_TOKEN = 10  # at most; a longer request is refused uncounted


class Served(Struct, dict=True):
    name: str
    model: Any
    crew: Crew
    history: list[dict[str, Any]] = field(default_factory=list)  # of its training
    created: int = field(default_factory=lambda: int(time.time()))

    def __post_init__(self) -> None:
        self.translates = isinstance(self.model, Translator)
        self.vocabulary = self.model.bundle.source if self.translates else self.model.bundle.vocabulary
        self.heads = {} if self.translates else {n: x for n, x in self.model.heads.items() if x.config.kind in KINDS}

    async def batched(self, kind: Hashable, run: Run, items: Sequence[Any]) -> list[Any]:
        worker = self.crew.for_translating(self.model, len(str(items))) if self.translates else self.crew.first
        return await worker.batched(self.model, kind, run, items)

    def can(self, verb: str) -> bool:
        able = {"translate": self.translates, "embed": not self.translates, "predict": bool(self.heads)}
        return (able | {"generate": isinstance(self.model, LanguageModel)}).get(verb, True)

    async def check_size(self, texts: Sequence[str]) -> None:
        if (characters := sum(map(len, texts))) + len(texts) <= MOST_TOKENS // 4:  # no character makes over four
            return
        hopeless = characters > CHARACTERS_A_TOKEN * MOST_TOKENS
        if hopeless or sum(map(len, await asyncio.to_thread(self.vocabulary.encode, texts))) > MOST_TOKENS:
            raise Refusal(400, f"A request may have {MOST_TOKENS:,} tokens of text. Send less at a time.")


class Catalogue(dict[str, Served]):
    crew: Crew

    @classmethod
    def of(cls, names: Iterable[str], load: Callable[[str], Model]) -> Catalogue:
        """A folder is known by its last name alone, so that no path is shown."""
        catalogue, models = cls(), {given: load(given) for given in dict.fromkeys(names)}
        catalogue.crew = Crew(list(models.values()))
        for given, model in models.items():
            name = path.resolve().name if (path := Path(given).expanduser()).exists() else given
            name = next(x for x in (name, *(f"{name}-{n + 2}" for n in range(len(catalogue)))) if x not in catalogue)
            catalogue[name] = Served(name, model, catalogue.crew, _history(path / "metrics.jsonl"))
        return catalogue

    def pick(self, name: str | None, verb: str) -> Served:
        """The name may be left out if only one model can do the job."""
        able = [each for each in self.values() if each.can(verb)]
        if name is not None and name not in self:
            raise Refusal(404, f"There is no model {name[:100]!r}. This server has: {', '.join(self)}.")
        if len(found := [each for each in able if name in (None, each.name)]) != 1:
            raise Refusal(
                400, f"Give `model` one that can {verb}: {', '.join(x.name for x in able) or 'none is loaded'}."
            )
        return found[0]


def _history(path: Path) -> list[dict[str, Any]]:
    """Its losses alone, as far as they can be read: the run may still be writing them."""
    try:
        lines = from_json(b"[" + b",".join(path.read_bytes().splitlines()), allow_partial=True)
        return [{key: float(line[key]) for key in ("step", "loss", "valid_loss") if key in line} for line in lines]
    except OSError, ValueError, TypeError:
        return []
