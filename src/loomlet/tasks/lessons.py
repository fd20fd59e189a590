"""An example as a single stack learns from it."""

from typing import Any, NamedTuple

from loomlet.runtime.reading import Reading


class Lesson(NamedTuple):
    options: list[list[Reading]]  # the windows of each text that gets a score: one text, or each candidate
    gold: Any
    weight: float = 1.0

    @property
    def tokens(self) -> int:
        return sum(len(reading.ids) for option in self.options for reading in option)
