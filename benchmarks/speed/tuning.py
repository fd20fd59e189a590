"""Finding each peer's fastest setting for a row, and remembering it."""

import json
import sys
from copy import replace
from pathlib import Path
from typing import Any

from contenders import Setting, contender, described
from job import Job
from race import Entry, race


def default_setting(name: str, job: Job) -> Setting:
    return {option: values[0] for option, values in contender(name).options(job).items()}


def fastest_setting(entry: Entry, job: Job, texts: list[str]) -> Setting:
    """Settle one option at a time, by racing its values against each other."""
    best = entry.setting
    for option, values in contender(entry.name).options(job).items():
        if len(values) == 1:
            continue
        rivals = [replace(entry, setting=best | {option: value}, seconds=[]) for value in values]
        race(rivals, job, texts, texts, rounds=2)
        for rival in rivals:
            print(f"  {entry.name}, {described(rival.setting)}: {min(rival.seconds):.3f} s", file=sys.stderr)
        best = min(rivals, key=lambda rival: min(rival.seconds)).setting
    return best


class Kept(dict[str, Any]):
    """What has been found so far, as kept in a file."""

    def __init__(self, path: Path) -> None:
        super().__init__(json.loads(path.read_text()) if path.exists() else {})
        self.path = path

    def keep(self, key: str, value: object) -> None:
        self[key] = value
        self.path.write_text(json.dumps(self, indent=2) + "\n")
