"""What all settings share: they are frozen and checked, and a mistake gets a message that suggests the fix."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from loomlet.errors import LoomletError

Settings = dict[str, Any]  # a part of a recipe, nested, and not yet checked


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _with_decimal_comma(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        """Where a number is wanted, 0,1 is one. 1,000 could be either of two, and stays an error."""
        try:
            return check(value)
        except ValidationError:
            if not isinstance(value, str) or not re.fullmatch(r"(0,\d+|\d+,\d\d?)([eE]-?\d+)?", value):
                raise
            return check(value.replace(",", "."))

    @classmethod
    def checked(cls, settings: Settings, origin: str = "") -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                message = f"There is no setting {key}. {suggest(key, cls.dotted_keys())}"
            elif problem["type"] == "value_error":
                message = str(problem["ctx"]["error"])
            elif problem["type"] == "missing":
                message = f"The setting {key} is missing."
            else:
                message = f"{key} cannot be {problem['input']!r}. {problem['msg']}."
            raise LoomletError(f"{origin}: {message}" if origin else message) from None

    @classmethod
    def dotted_keys(cls) -> list[str]:
        keys = []
        for name, field in cls.model_fields.items():
            inner = field.default.dotted_keys() if isinstance(field.default, Section) else []
            keys += [field.alias or name, *(f"{name}.{key}" for key in inner)]
        return keys


def suggest(word: str, known: list[str]) -> str:
    """A sentence naming the closest known word; a dotted key also matches by its last part."""
    section, _, last = word.rpartition(".")
    last = {"lr": "rate", "learning_rate": "rate", "d_model": "width", "hidden_size": "width"}.get(last, last)
    siblings = {name.rpartition(".")[2]: name for name in known if name.rpartition(".")[0] == section}
    close = (
        [name for name in known if name.endswith(f".{last}")]
        or [siblings[name] for name in get_close_matches(last, siblings, n=1)]
        or ([] if section else get_close_matches(word, known, n=1))
    )
    return f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(siblings.values() or known)}."


def merge(*layers: Mapping[str, Any]) -> Settings:
    """Lay settings over each other, the last on top. A dotted key reaches into sections."""
    merged: Settings = {}
    for layer in layers:
        for dotted, value in layer.items():
            key, _, rest = str(dotted).partition(".")
            value = {rest: value} if rest else value
            if isinstance(value, Mapping):
                value = merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
            merged[key] = value
    return merged
