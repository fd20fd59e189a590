"""Settings from YAML, within limits, and a recipe as YAML."""

import io
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from loomlet.config.recipe import Training
from loomlet.data.limits import DEEPEST, too_deep
from loomlet.errors import LoomletError

MOST_ALIASES = 32


def from_yaml(text: str, origin: str) -> Any:
    try:
        _check_size(text, origin)
        return YAML(typ="safe", pure=True).load(text)  # YAML 1.2, where 1e-9 is a number and `no` is a word
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{origin}, line {mark.line + 1}" if mark else origin
        raise LoomletError(f"{place} is not valid YAML: {getattr(error, 'problem', error)}.") from None


def _check_size(text: str, origin: str) -> None:
    """Aliases of aliases could stand for billions of settings, or for themselves."""
    opened, aliases = [], 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            opened.append(event.anchor)
        elif isinstance(event, CollectionEndEvent):
            opened.pop()
        aliases += isinstance(event, AliasEvent)
        if len(opened) > DEEPEST or (isinstance(event, AliasEvent) and event.anchor in opened):
            raise too_deep(origin)
        if aliases > MOST_ALIASES:
            raise LoomletError(f"{origin} has over {MOST_ALIASES} aliases. Write some of them out.")


def to_yaml(recipe: Training) -> str:
    """The sections come last."""
    yaml, text = YAML(), io.StringIO()
    yaml.dump(dict(sorted(recipe.settings().items(), key=lambda item: isinstance(item[1], dict))), text)
    return text.getvalue()
