"""SQuAD's JSON as a table, with a row for each question."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from loomlet.data.limits import parse_json
from loomlet.data.tables import Table, record_table
from loomlet.data.text import read_lines, read_text, suffix_of
from loomlet.errors import LoomletError


def squad_table(path: Path) -> Table | None:
    """Columns `id`, `question`, `context`, `answers` and `starts`; or None if the file is something else."""
    if suffix_of(path) != ".json" or not path.is_file():
        return None
    if not re.search(r'(?<!\\)"(paragraphs|qas)"\s*:\s*\[', "".join(islice(read_lines(path), 50))):
        return None
    try:
        records = list(enumerate(_questions(parse_json(read_text(path), path)), 1))
    except json.JSONDecodeError as error:
        raise LoomletError(f"{path}, line {error.lineno} is not valid JSON ({error.msg}). Export it again.") from None
    except UnicodeEncodeError:
        raise LoomletError(f"{path} holds half of a character, such as a cut emoji. Remove it.") from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else "a value has the wrong type"
        raise LoomletError(
            f"{path} is not in SQuAD's format: {cause}. It must hold data > paragraphs > context and qas, "
            "and each of the qas a question and its answers."
        ) from None
    return record_table(path, iter(records), iter(records))


def _questions(document: Any) -> Iterator[dict[str, Any]]:
    for article in document["data"]:
        for paragraph in article["paragraphs"]:
            for entry in paragraph["qas"]:
                answers = [] if entry.get("is_impossible") else entry.get("answers") or []
                (entry["question"] + paragraph["context"]).encode()
                yield {
                    "id": entry.get("id"),
                    "question": entry["question"],
                    "context": paragraph["context"],
                    "answers": [answer["text"] for answer in answers],
                    "starts": [answer.get("answer_start") for answer in answers],
                }
