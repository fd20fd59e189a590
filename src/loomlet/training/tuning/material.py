"""Each task's examples, read and split, before there is a tokenizer."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from loomlet.config.heads import Columns
from loomlet.config.tuning import ColumnOptions, DataFile, TaskConfig, TuningRecipe
from loomlet.data.columns import Layout
from loomlet.data.documents import files_in, read_documents
from loomlet.data.holding_out import hold_out
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.tasks import rank, tag
from loomlet.tasks.exam import read_labelled
from loomlet.tasks.kinds import needs_for
from loomlet.tasks.labels import merged_spellings

BYTES_A_TOKEN = 4.4


@dataclass(frozen=True)
class Material:
    name: str
    kind: str
    config: TaskConfig
    train: list[Any]  # examples; sentences for `tag`; documents for `lm`
    valid: list[Any]

    def texts(self, examples: Iterable[Any]) -> Iterator[str]:
        return (example if self.kind == "lm" else " ".join(example.texts) for example in examples)

    def tokens(self, examples: list[Any]) -> float:
        """A guess."""
        return sum(len(text.encode()) / BYTES_A_TOKEN + 3 for text in self.texts(examples))

    @cached_property
    def labels(self) -> list[str]:
        if self.kind == "tag":
            return tag.label_names(self.train)
        return sorted({example.label for example in self.train}) if self.kind == "classify" else []

    @property
    def columns(self) -> Columns | None:
        return getattr(self.train[0], "columns", None)


def data_files(recipe: TuningRecipe, folder: Path) -> list[Path]:
    entries = (entry for task in recipe.named_tasks.values() for entry in (*task.data, *task.valid))
    return list(files_in(_path(entry, folder) for entry in entries))


def read_material(name: str, config: TaskConfig, seed: int, folder: Path) -> Material:
    assert config.task
    kind, train = config.task, list[Any]()
    for entry in config.data:
        train += _read(config, entry, folder, train)
    valid = [example for entry in config.valid for example in _read(config, entry, folder, train)]
    if kind == "classify":
        names = merged_spellings([example.label for example in train + valid])
        train, valid = ([each._replace(label=names[each.label]) for each in side] for side in (train, valid))
    if not valid:
        train, valid = _split_text(train, seed) if kind == "lm" else _split(kind, train, seed)
    material = Material(name, kind, config, train, valid)
    if kind in ("classify", "tag") and len(material.labels) < 2:
        raise LoomletError(
            f"Every label in {train[0].path} is {material.labels[0]!r}. Pick another column with --label."
        )
    if kind == "classify" and len(material.labels) > max(50, 0.8 * len(train)):
        raise LoomletError(
            f"Nearly every row of {train[0].path} has a label of its own. Pick another column with --label; "
            "or for numbers, use `train similarity`."
        )
    return material


def _path(entry: str | DataFile, folder: Path) -> Path:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return folder / (entry if isinstance(entry, str) else entry.path)


def _read(config: TaskConfig, entry: str | DataFile, folder: Path, earlier: list[Any]) -> list[Any]:
    options = {key: getattr(config, key) for key in ColumnOptions.model_fields}
    if isinstance(entry, DataFile):
        options |= entry.model_dump(exclude={"path"}, exclude_defaults=True)
    paths, layout = [_path(entry, folder)], Layout(**options)
    if config.task == "lm":
        return list(read_documents(paths, config.documents, layout=layout))
    assert config.task
    needs = needs_for(config.task)
    if earlier and (columns := getattr(earlier[0], "columns", None)):
        needs = replace(needs, remembered=columns, texts=needs.texts if needs.choices else (len(columns.text),))
    return read_labelled(config.task, paths, layout, needs)


def _split(kind: str, examples: list[Any], seed: int) -> tuple[list[Any], list[Any]]:
    def group(example: Any) -> str:
        return " ".join(example.words) if kind == "tag" else example.texts[kind == "answer"]

    def classes(example: Any) -> Iterable[Hashable]:
        return [example.label] if kind == "classify" else set(example.tags) if kind == "tag" else ()

    if kind == "rank":  # a query with no answer can be neither learnt from nor scored
        answered = {
            each.texts[0] for each, right in zip(examples, rank.references(None, examples), strict=True) if right
        }
        examples, count = [example for example in examples if example.texts[0] in answered], len(examples)
        if len(examples) < count:
            log.info("Skipped rows: %s of queries with no right candidate.", f"{count - len(examples):,}")
    return hold_out(examples, group, classes, seed)


def _split_text(documents: list[str], seed: int) -> tuple[list[str], list[str]]:
    """With too few documents to spare one, the last twentieth of the longest is held out."""
    if len(set(documents)) >= 10:
        return hold_out(documents, str, lambda _: (), seed)
    longest = max(documents, key=len)
    cut = longest.rfind(" ", 0, max(len(longest) * 19 // 20, len(longest) - 100_000))
    if cut < 200:
        raise LoomletError("There is too little text to hold some out. Add more, or give --valid.")
    return [longest[:cut] if document == longest else document for document in documents], [longest[cut:]]
