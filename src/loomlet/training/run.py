"""One run in its folder, from the start or from a checkpoint, to the saved model."""

import json
import math
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from loomlet.config.pretraining import PretrainingRecipe
from loomlet.config.recipe import Budget, Recipe
from loomlet.config.tuning import TuningRecipe
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.ops.cpu import arena
from loomlet.runtime.choice import choose
from loomlet.store.tensors import WEIGHTS, read_shapes

from . import peers, report
from .interrupts import deferred_interrupts
from .loop import Trainer
from .plan import Plan
from .presets import check_settings
from .pretraining.plan import PretrainingPlan
from .pretraining.word2vec import train_word2vec
from .run_folder import Request, RunFolder
from .settings import with_data_paths
from .state import State, load_state, load_tensors, save_checkpoint
from .translation.plan import TranslationPlan
from .tuning.plan import TuningPlan

PLANS: dict[type, Any] = {Recipe: TranslationPlan, TuningRecipe: TuningPlan, PretrainingRecipe: PretrainingPlan}


class Run:
    def __init__(self, folder: RunFolder, request: Request, started: float, state: State | None = None) -> None:
        """`started` is when the command began, on `time.monotonic()`. With a `state`, its checkpoint is loaded."""
        self.folder, self.started, choice = folder, started, choose(request.hardware, training=True)
        choice = replace(choice, speed=min(peers.gathered(choice.speed)) * peers.count())
        asked = state.recipe if state else check_settings(request.settings)
        planner = PLANS[type(asked)]
        with self._off_the_clock():
            files, self.engine = planner.files(asked, folder.path), choice.ready()
        request.check_data(files)
        if len(set(peers.gathered(zlib.crc32("".join(request.fingerprints).encode())))) > 1:
            raise LoomletError("The data files differ between the machines. Copy the same ones to each.")
        if not state:
            request.warn_of_learnt_rows()
            folder.record(request)
        self.plan: Plan = planner(asked, None if state else request.settings, folder.path, choice, self._off_the_clock)
        self.state = state or State(recipe=self.plan.recipe)
        self.started -= self.state.budget_seconds

        self.trainer = Trainer(self.plan.network, self.plan.tasks, self.state)
        if state:
            self.trainer.restore(load_tensors(folder.checkpoint))
            self._save()  # with any new budget
            folder.record(request)
        report.introduce(self.state, self.plan.seconds, choice)
        if self.engine.path == "cuda":
            log.info("Compiling for this GPU. Later runs of the same model start sooner.")
            with self._off_the_clock(), self.engine.running():
                self.trainer.rehearse()

        saving = 1.2 + self.plan.network.size * 1e-7  # seconds for the files, the picture and the interpreter's exit
        saving += 3 * (planner is TuningPlan)  # and for the report and the libraries that score it
        self.trainer.deadline = self.started + 60 * (self.state.recipe.budget.minutes or math.inf) - saving
        if time.monotonic() > self.trainer.deadline and not state:
            log.warning("Preparing took the whole budget. Train on with: loomlet resume %s --minutes N", folder.path)

    def complete(self) -> dict[str, Any]:
        """Train, save, and give the summary that `train --json` prints."""
        report.write_records(self.folder.path, self.state)
        with self.engine.running(), deferred_interrupts() as interrupted:
            try:
                self.trainer.run(self._save, self._record, interrupted)
                return self._finish()
            finally:
                arena.release()

    def _finish(self) -> dict[str, Any]:
        path, state = self.folder.path, self.state
        arena.release()  # the scoring's buffers are of other sizes, and would come on top
        valid = self.plan.conclude(path, state, self.trainer.conclude(self._record))
        report.draw_curves(path / "curves.png", state.history)
        state.summary = {
            "steps": state.step,
            "epochs": self.trainer.epochs,
            "seconds": time.monotonic() - self.started,
            "tokens_per_second": state.tokens_per_second,
            "parameters": self.plan.network.size,
            "valid": valid,
        }
        if state.first_scores:
            state.summary["before"] = next(iter(state.first_scores.values()))
        self._save()
        return state.summary

    def _save(self) -> None:
        if peers.rank():
            return
        self.state.budget_seconds = time.monotonic() - self.started
        with self.folder.saving():
            self.plan.save(self.folder.path, self.trainer.model_weights())
            save_checkpoint(self.folder.checkpoint, self.state, self.trainer.tensors())

    def _record(self, measures: dict[str, Any]) -> None:
        state = self.state
        line = {"step": state.step, "epoch": round(self.trainer.epochs, 3), "seconds": round(state.loop_seconds, 2)}
        state.history.append(line | {key: float(value) for key, value in measures.items()})
        with (self.folder.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(state.history[-1]) + "\n")
        if "valid_loss" in measures:
            log.info(f"Step {state.step:,}, epoch {line['epoch']:.1f}: validation loss {measures['valid_loss']:.3f}")

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """Downloads and compilation do not count against a budget."""
        began = time.monotonic()
        yield
        self.started += time.monotonic() - began


def begin_run(folder: RunFolder, request: Request, started: float) -> dict[str, Any]:
    if request.settings.get("task") == "word2vec":
        return train_word2vec(folder, request, started)
    return Run(folder, request, started).complete()


def resume_run(folder: RunFolder, request: Request, started: float, budget: Budget) -> dict[str, Any]:
    """Go on from the checkpoint if there is one, with `budget` if it is set."""
    state = load_state(folder.checkpoint) if folder.checkpoint.exists() else None
    if state and budget and state.recipe.task == "word2vec":
        raise LoomletError("A finished run of word2vec cannot go on. Train again with a larger budget.")
    found = cache(partial(request.whereabouts, folder.path))
    request.settings = with_data_paths(request.settings, found)
    if state:
        state.recipe = state.recipe.checked(with_data_paths(state.recipe.settings(), found))
    if budget:
        request.settings["budget"] = budget.given
    if state and budget and (budget.minutes or budget != state.recipe.budget):
        state.renew(budget)
    if state and state.summary and state.recipe.task != "word2vec" and not _is_whole(folder.path / WEIGHTS):
        log.info("%s is missing or damaged, so it is made again from the checkpoint.", WEIGHTS)
        state.summary = {}
    if state and state.summary:
        log.info("This run is finished. To train further, give --minutes, or more --epochs or --steps.")
        return state.summary
    return Run(folder, request, started, state).complete() if state else begin_run(folder, request, started)


def _is_whole(weights: Path) -> bool:
    try:
        return bool(read_shapes([weights]))
    except LoomletError:
        return False
