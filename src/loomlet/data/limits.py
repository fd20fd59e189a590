"""How large and how deep an input may be."""

import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from loomlet.errors import LoomletError

LONGEST_LINE = 1 << 27  # characters; some corpora are one line of 100 MB
LARGEST_WHOLE = 1 << 28  # characters or bytes of a file that is held in memory
LARGEST_RECIPE = 1 << 18
DEEPEST = 100  # levels of JSON, YAML or inline XML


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
    return parsed


def check_workbook(path: Path) -> None:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # the reader names any damage
        if sum(each.file_size for each in archive.infolist()) > (most := 4 * LARGEST_WHOLE):
            raise too_large(path, most)
