"""Regular expressions that wait to be compiled. A short text needs few of them, and all would take longer than it."""

from importlib import import_module
from typing import Any


class Pattern:
    """One with Unicode properties is `regex`'s. Any other is `re`'s, which is faster."""

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self.pattern, self.flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        compiled = import_module("regex" if r"\p{" in self.pattern else "re").compile(self.pattern, self.flags)
        setattr(self, name, method := getattr(compiled, name))
        return method
