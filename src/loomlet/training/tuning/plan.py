"""A fine-tuning run's model and tasks."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from loomlet.config.schema import Settings
from loomlet.config.tuning import TuningRecipe
from loomlet.data.holding_out import LEAST_GROUPS, seeded_rank
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.runtime.choice import Choice
from loomlet.store.opening import open_model
from loomlet.store.stack_folder import open_stack, save_stack
from loomlet.tasks import Scores, Task
from loomlet.tasks.exam import TASKS, Exam
from loomlet.tasks.head import Head
from loomlet.tasks.lessons import Lesson
from loomlet.tasks.tuning import TuningTask

from ..plan import OffTheClock
from ..state import State
from . import auto, report
from .backbone import with_heads
from .material import Material, data_files, group_of, read_material
from .probe import fit_head

# Of the tokens that a budget in minutes could train on, at most. Only reading one costs a third as much.
VALIDATION_SHARE, PROBE_SHARE = 0.04, 1.0


class TuningPlan:
    files = staticmethod(data_files)

    def __init__(self, asked: TuningRecipe, settings: Settings | None, folder: Path, choice: Choice,
                 off_the_clock: OffTheClock) -> None:  # fmt: skip
        """With no `settings`, the recipe is already settled and the folder holds the model."""
        materials = [read_material(name, task, asked.split_seed, folder) for name, task in asked.named_tasks.items()]
        if settings is None:
            self.bundle, fresh = open_stack(folder), set[str]()
        else:
            if not asked.backbone:
                name, why = auto.choose_backbone(materials, asked.budget, choice.speed)
                log.info("Starting from %s: %s. --from picks another.", name, why)
                settings = settings | {"from": name}
                asked = auto.checked_tuning(settings)
            with off_the_clock():
                stored = open_model(str(asked.backbone))
            self.bundle, fresh = with_heads(stored, materials, asked)
        self.network, rate = self.bundle.network, auto.tokens_a_second(self.bundle.config, choice.speed)
        affordable = 60 * (asked.budget.minutes or np.inf) * rate

        heads = {each.name: Head.of(self.bundle, each.name) for each in materials}
        lessons = {each.name: _lessons(heads[each.name], each.train, asked, "training")[0] for each in materials}
        scored = asked.validation.most_tokens or (
            1 + int(VALIDATION_SHARE * affordable) if affordable < np.inf else None
        )
        share = (scored or np.inf) / len(materials)
        validation = {
            each.name: _lessons(heads[each.name], _at_most(each, share), asked, "validation") for each in materials
        }

        def tasks(recipe: TuningRecipe) -> dict[str, TuningTask]:
            return {name: TuningTask(head, recipe, lessons[name], *validation[name]) for name, head in heads.items()}

        drafts = tasks(asked).values()
        amount = auto.Amount(
            examples=sum(task.batcher.count * task.counts_as for task in drafts),
            tokens=sum(task.epoch_tokens for task in drafts),
            classes=max(len(each.labels) if each.kind == "classify" else 0 for each in materials),
        )
        self.network.to(choice.engine.device)
        with choice.engine.running():
            most = min(2e5, PROBE_SHARE * affordable / len(materials))
            probed = sum(fit_head(heads[name], lessons[name], most) for name in sorted(fresh))
        self.recipe = asked
        if settings is not None:
            self.recipe = auto.auto_tuning(settings, self.bundle.config, amount, choice.speed, probed, scored)
        self.tasks: dict[str, Task] = dict(tasks(self.recipe))
        self.seconds = auto.epochs_of(self.recipe, amount, rate) * amount.tokens / rate
        self.counts = {each.name: len(each.train) for each in materials}
        for each in materials:
            classes = f", {len(each.labels):,} labels" * bool(each.labels)
            held = len(validation[each.name][1].examples)
            log.info(f"Data for {each.name}: {len(each.train):,} to train on, {held:,} for validation{classes}.")

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        save_stack(self.bundle, folder, weights)

    def conclude(self, folder: Path, state: State, scores: dict[str, Scores]) -> Scores:
        self.bundle = self.bundle.with_settings({name: each.pop("settings", {}) for name, each in scores.items()})
        report.write_report(folder, self.bundle.config, scores)
        shown = {
            name: {key: x for key, x in each.items() if key not in report.PRIVATE} for name, each in scores.items()
        }
        report.write_card(folder / "README.md", self.bundle.config, state, self.counts, shown)
        log.info("The scores and the most confident mistakes are in %s.", folder / "report.md")
        return shown if self.recipe.tasks else shown.popitem()[1]


def _lessons(head: Head, examples: list[Any], recipe: TuningRecipe, use: str) -> tuple[list[Lesson], Exam]:
    exam = Exam.of(head, examples)
    lessons = TASKS[head.config.kind].lessons(head, examples, exam.gold)
    if not lessons:
        needs = {"rank": "a query with a right and a wrong candidate", "answer": "an answer that is in its context"}
        raise LoomletError(f"The {use} data of {head.name} lacks {needs.get(head.config.kind, 'a usable example')}.")
    return lessons, exam


def _at_most(material: Material, tokens: float) -> list[Any]:
    """The validation examples, or a sample of whole groups if scoring them all would eat the budget."""
    valid, share = material.valid, tokens / material.tokens(material.valid)
    if share >= 1:
        return valid
    ranks = [seeded_rank(group_of(material.kind, example), 0) for example in valid]
    groups = sorted(set(ranks))
    edge = groups[: max(LEAST_GROUPS, int(len(groups) * share))][-1]
    return [example for example, rank in zip(valid, ranks, strict=True) if rank <= edge]
