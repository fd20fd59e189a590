"""Folded names that form a series by their last letter or number, as the columns of choices do."""

import re

ORDINAL = r"(?:[0-9]{1,3}|[a-h])$"


def in_order(names: dict[int, str]) -> list[int]:
    """The keys, in the order of the series if the names form one."""
    alike = len({re.sub(ORDINAL, "", name) for name in names.values()}) == 1
    return sorted(names, key=lambda key: (len(names[key]), names[key])) if alike else list(names)


def following(name: str) -> str:
    """`option-d` gives `option-e`, and `choice09` gives `choice10`."""

    def successor(last: re.Match[str]) -> str:
        return str(int(last[0]) + 1).zfill(len(last[0])) if last[0].isdecimal() else chr(ord(last[0]) + 1)

    return re.sub(ORDINAL, successor, name)
