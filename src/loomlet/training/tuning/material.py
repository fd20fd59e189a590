"""Each task's examples, read and split, before there is a tokenizer."""

from collections.abc import Hashable, Iterable, Iterator
from copy import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Struct

from loomlet.config.heads import Columns
from loomlet.config.tuning import ColumnOptions, DataFile, TaskConfig, TuningRecipe
from loomlet.data.columns import Layout
from loomlet.data.documents import files_in
from loomlet.data.holding_out import check_apart, hold_out
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.tasks import answer, rank, tag
from loomlet.tasks.exam import read_labelled
from loomlet.tasks.kinds import needs_for
from loomlet.tasks.labels import merged_spellings

from ..costs import BYTES_A_PUBLISHED_TOKEN


class Material(Struct, frozen=True, dict=True):
    name: str
    kind: str
    config: TaskConfig
    train: list[Any]  # examples; sentences for `tag`
    valid: list[Any]

    def texts(self, examples: Iterable[Any]) -> Iterator[str]:
        return (" ".join(example.texts) for example in examples)

    def tokens(self, examples: list[Any]) -> float:
        """A guess. A context is read with each of its choices."""
        again = (each.texts[0] * (len(each.texts) - 2) for each in examples if self.kind == "choose")
        return sum(len(text.encode()) / BYTES_A_PUBLISHED_TOKEN + 3 for text in chain(self.texts(examples), again))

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
    elif kind == "tag":
        train, valid = tag.with_merged_types(train, valid)
    elif kind == "rank":
        train, valid = _answered(train), valid and _answered(valid)
    elif kind == "answer" and (blank := answer.references(None, train).count([""])):
        log.info("Questions with no answer: %s. The model will learn to give none to their like.", f"{blank:,}")
    if valid:
        check_apart([" ".join(each.texts) for each in valid], (" ".join(each.texts) for each in train))
    else:
        train, valid = _split(kind, train, seed)
    material = Material(name, kind, config, train, valid)
    if kind in ("classify", "tag") and len(material.labels) < 2:
        raise LoomletError(
            f"Every label in {train[0].path} is {material.labels[0]!r}. Pick another column with --label."
        )
    if kind == "tag" and all(map(str.isdecimal, material.labels)):
        log.warning(
            "The tags are numbers, so F1 is only the share of right words. For entities, use O, B-PER and so on."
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
    options = {key: getattr(config, key) for key in ColumnOptions.__struct_fields__}
    if isinstance(entry, DataFile):
        options |= {key: own for key in options if (own := getattr(entry, key)) not in (None, ())}
    paths, layout = [_path(entry, folder)], Layout(**options)
    assert config.task
    needs = needs_for(config.task)
    if earlier and (columns := getattr(earlier[0], "columns", None)):
        needs = replace(needs, remembered=columns, texts=needs.texts if needs.choices else (len(columns.text),))
    return read_labelled(config.task, paths, layout, needs)


def group_of(kind: str, example: Any) -> str:
    """What must not be on both sides of a split."""
    return " ".join(example.words) if kind == "tag" else example.texts[kind == "answer"]


def _split(kind: str, examples: list[Any], seed: int) -> tuple[list[Any], list[Any]]:
    """The reverse of a held-out pair is not trained on."""

    def classes(example: Any) -> Iterable[Hashable]:
        return [example.label] if kind == "classify" else set(example.tags) if kind == "tag" else ()

    if kind == "tag" and len({(each.path, each.document) for each in examples if each.document}) >= 20:
        return hold_out(examples, lambda each: f"{each.path.name} {each.document}", classes, seed)
    train, valid = hold_out(examples, partial(group_of, kind), classes, seed)
    reverses = {each.texts[::-1] for each in valid if kind in ("classify", "similarity")}
    return [each for each in train if tuple(each.texts) not in reverses], valid


def _answered(examples: list[Any]) -> list[Any]:
    """A query with no right candidate can be neither learnt from nor scored."""
    queries = {each.texts[0] for each, right in zip(examples, rank.references(None, examples), strict=True) if right}
    if len(kept := [example for example in examples if example.texts[0] in queries]) < len(examples):
        log.info("Skipped rows: %s of queries with no right candidate.", f"{len(examples) - len(kept):,}")
    return kept
