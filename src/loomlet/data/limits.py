"""How large and how deep an input may be."""

import json
import re
from typing import Any

from loomlet.errors import LoomletError

LONGEST_LINE = 1 << 27  # characters; some corpora are one line of 100 MB
LARGEST_WHOLE = 1 << 28  # characters or bytes of a file that is held in memory
LARGEST_RECIPE = 1 << 18
MOST_CELLS = 1 << 25  # of a sheet, the empty ones included
DEEPEST = 100  # levels of JSON, YAML or inline XML
SAFELY: dict[str, Any] = {"resolve_entities": False, "no_network": True, "load_dtd": False, "huge_tree": True}  # lxml


def too_large(name: object, most: int) -> LoomletError:
    return LoomletError(f"{name} is too large: the limit is {most / 2**20:g} MB, unzipped. Split it.")


def too_deep(name: object) -> LoomletError:
    return LoomletError(f"{name} nests more than {DEEPEST} levels deep. Flatten it.")


def parse_json(text: str, name: object) -> Any:
    try:
        parsed = json.loads(text, strict=False)
    except RecursionError:
        raise too_deep(name) from None
    level = [parsed] if text.count("[") + text.count("{") > DEEPEST else []
    for _ in range(DEEPEST + 1 if level else 0):
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [inner for each in nested for inner in each]
    if level:
        raise too_deep(name)
    try:
        if re.search(r"\\u[dD]", text):
            json.dumps(parsed, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise LoomletError(f"{name} holds half of a character, such as a cut emoji. Remove it.") from None
    return parsed
