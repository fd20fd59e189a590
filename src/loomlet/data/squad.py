"""SQuAD's JSON as a table, with a row for each question."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from loomlet.data.table_formats import json_document
from loomlet.data.tables import Table, record_table
from loomlet.data.text import read_lines, suffix_of
from loomlet.errors import LoomletError


def squad_table(path: Path) -> Table | None:
    """Columns `id`, `question`, `context`, `answers` and `starts`; or None if the file is something else."""
    if suffix_of(path) != ".json" or not path.is_file():
        return None
    if not re.search(r'(?<!\\)"(paragraphs|qas)"\s*:\s*\[', "".join(islice(read_lines(path), 50))):
        return None
    try:
        records = list(enumerate(_questions(json_document(path, read_lines(path))), 1))
    except (KeyError, TypeError, AttributeError) as error:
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
                if not isinstance(entry["question"], str) or not isinstance(paragraph["context"], str):
                    raise TypeError
                yield {
                    "id": entry.get("id"),
                    "question": entry["question"],
                    "context": paragraph["context"],
                    "answers": [answer["text"] for answer in answers],
                    "starts": [answer.get("answer_start") for answer in answers],
                }
