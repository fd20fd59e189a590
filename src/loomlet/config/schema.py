"""What all settings share: they are frozen and checked, and a mistake gets a message that suggests the fix."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from msgspec import Meta, Struct, ValidationError, convert, structs, to_builtins

from loomlet.errors import LoomletError

Settings = dict[str, Any]  # a part of a recipe, nested, and not yet checked

PositiveInt = Annotated[int, Meta(gt=0)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveFloat = Annotated[float, Meta(gt=0)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, lt=1)]

TRUTHS = {"true": True, "yes": True, "on": True, "y": True, "t": True, "1": True}
TRUTHS |= {"false": False, "no": False, "off": False, "n": False, "f": False, "0": False}
TYPE_NAMES = {
    "int": "a whole number", "float": "a number", "str": "text", "bool": "true or false", "array": "a list",
    "object": "settings, as `key: value`",
}  # fmt: skip


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """msgspec, since importing pydantic would take a quarter of a short command.

    `checked` takes what users wrote. A rule about several settings goes in `__post_init__`, as a ValueError.
    """

    @classmethod
    def checked(cls, settings: Settings, origin: str = "") -> Self:
        try:
            return _fitted(settings, cls, "")
        except KeyError as unknown:
            key, beside = unknown.args
            message = f"There is no setting {key}. {suggest(key, list(dict.fromkeys(cls.dotted_keys() + beside)))}"
        except ValueError as error:
            message = str(error)
        raise LoomletError(f"{origin}: {message}" if origin else message)

    @classmethod
    def dotted_keys(cls) -> list[str]:
        keys = []
        for key, field in _fields(cls).items():
            inner = field.default.dotted_keys() if isinstance(field.default, Section) else []
            keys += [key, *(f"{key}.{each}" for each in inner)]
        return keys

    def settings(self) -> Settings:
        return to_builtins(self, enc_hook=built_in)

    def differences(self, other: Section) -> list[str]:
        """The fields of this one that have another value there."""
        return [name for name in self.__struct_fields__ if getattr(self, name) != getattr(other, name)]

    @property
    def given(self) -> Settings:
        return given(self.settings())


def given(options: Mapping[str, Any]) -> Settings:
    return {key: value for key, value in options.items() if value is not None}


def built_in(value: Any) -> Any:
    """One of NumPy's numbers or arrays, or of its kin's, as Python's own; and a range or a dict's keys as a list."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping) else value


@cache
def _fields(section: type[Section]) -> dict[str, structs.FieldInfo]:
    return {field.encode_name: field for field in structs.fields(section)}


def _section(settings: Mapping[str, Any], section: type[Section], prefix: str) -> Section:
    fields, values = _fields(section), {}
    for key, value in settings.items():
        if not (field := fields.get(key)):
            raise KeyError(f"{prefix}{key}", [prefix + name for name in fields])
        values[field.name] = value if value is field.default else _fitted(value, field.type, prefix + key)
    if missing := [key for key, field in fields.items() if field.required and key not in settings]:
        raise ValueError(f"The setting {prefix}{missing[0]} is missing.")
    return section(**values)


def _fitted(value: Any, wanted: Any, key: str) -> Any:
    """Settings are converted one at a time, so that each may be read in several ways, and named if it fits none."""
    value, advice = built_in(value), ""
    for option in get_args(wanted) if get_origin(wanted) is Union else [wanted]:
        option, rule = get_args(option) if get_origin(option) is Annotated else (option, Meta())
        shape, parts, advice = get_origin(option) or option, get_args(option), advice or rule.description
        if isinstance(value, Mapping) and shape is dict:
            return {_fitted(name, parts[0], key): _fitted(x, parts[1], f"{key}.{name}") for name, x in value.items()}
        if isinstance(value, Mapping) and isinstance(shape, type) and issubclass(shape, Section):
            return _section(value, shape, key and f"{key}.")
        if shape is tuple:  # one item may stand for a list of it
            value = [_fitted(item, parts[0], key) for item in (value if isinstance(value, list) else [value])]
        if shape is Literal:
            advice = "Expected " + " or ".join(filter(None, [", ".join(map(repr, parts[:-1])), repr(parts[-1])]))
    faults = []
    for reading in _readings(value):
        if isinstance(reading, float) and not math.isfinite(reading):
            faults.append("Expected a finite number")
            continue
        try:
            return convert(reading, wanted)
        except ValidationError as error:
            faults.append(str(error))
    fault = min(faults, key=lambda fault: ", got" in fault).partition(", got")[0]  # a bound says more than a type
    advice = advice or re.sub(r"`(\w+).*?`", lambda name: TYPE_NAMES.get(name[1], name[0]), fault)
    raise ValueError(f"{key} cannot be {value!r}. {advice}.")


def _readings(value: Any) -> Iterator[Any]:
    """The value, and then what else its writer may have meant. 1,000 could be either of two numbers, so is neither."""
    yield value
    if isinstance(value, str):
        has_comma = re.fullmatch(r"(0,\d+|\d+,\d\d?)([eE]-?\d+)?", value)
        if value.lower() in TRUTHS:
            yield TRUTHS[value.lower()]
        for number in int, float:
            with suppress(ValueError):
                yield from _readings(number(value.replace(",", ".") if has_comma else value))
    elif isinstance(value, int | float):
        if value % 1 == 0:
            yield int(value)
        if value in (0, 1):
            yield bool(value)
        if not isinstance(value, bool):
            yield str(value)


def suggest(word: str, known: list[str]) -> str:
    """A sentence naming the closest known word; a dotted key also matches by its last part."""
    from difflib import get_close_matches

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
