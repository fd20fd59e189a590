"""One run in its folder, from the start or from a checkpoint, to the saved model."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loomlet.config.recipe import Budget
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.messages import duration, log
from loomlet.ops.cpu import arena
from loomlet.runtime.choice import Choice, choose
from loomlet.store.folder import Bundle
from loomlet.tasks.translate import TranslationTask

from . import report
from .auto import workload
from .interrupts import deferred_interrupts
from .loop import Trainer
from .prepare import local_files, new_bundle, open_corpora
from .presets import check_settings, resolve
from .run_folder import Request, RunFolder, fingerprint
from .settings import to_yaml
from .state import State, load_checkpoint, save_checkpoint


class Run:
    def __init__(self, folder: RunFolder, request: Request, started: float, new_budget: Budget) -> None:
        """`started` is when the command began, on `time.monotonic()`."""
        self.folder, self.started, choice = folder, started, choose(request.hardware)
        state, tensors = load_checkpoint(folder.checkpoint) if folder.checkpoint.exists() else (None, {})
        asked = state.recipe if state else check_settings(request.settings)
        with self._off_the_clock():
            data, valid = (local_files(entries, folder.path) for entries in (asked.data, asked.valid))
        self._check_data(request, data + valid)
        train, held_out, columns = open_corpora(asked, data, valid)

        if state:
            self.bundle, self.state = Bundle.open(folder.path), state
            if new_budget:
                state.recipe = state.recipe.model_copy(update={"budget": new_budget})
                state.budget_seconds, state.validated_progress, state.stale, state.summary = 0, 0, 0, {}
        else:
            self.state = State(recipe=resolve(request.settings, train, choice.speed))
            self.bundle = new_bundle(self.state.recipe, train, columns)
        with self._off_the_clock():
            self.engine = choice.ready()
        recipe, network = self.state.recipe, self.bundle.network.to(self.engine.device)
        self.started -= self.state.budget_seconds
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.task = TranslationTask(self.bundle, recipe, train, held_out, folder.inner)

        saving = 1.2 + self.parameters * 6e-8  # seconds for the files, the picture and the interpreter's exit
        deadline = self.started + 60 * (recipe.budget.minutes or math.inf) - saving
        self.trainer = Trainer(network, {recipe.task: self.task}, self.state, deadline)
        if state:
            self.trainer.restore(tensors)
            if new_budget and not new_budget.minutes and self.trainer.progress() >= 1:
                raise LoomletError(
                    f"This run has done {state.step:,} steps and {self.trainer.epochs:.1f} epochs. "
                    "--steps and --epochs count from its start, so give a larger number."
                )
            if new_budget:
                self._save()
        self._introduce(train.empty + held_out.empty, choice)

    def complete(self) -> dict[str, Any]:
        """Train, save, and give the summary that `train --json` prints."""
        path, state = self.folder.path, self.state
        write_text(path / "recipe.yaml", to_yaml(state.recipe))
        write_text(path / "metrics.jsonl", "".join(json.dumps(line) + "\n" for line in state.history))
        with self.engine.running(), deferred_interrupts() as interrupted:
            try:
                self.trainer.run(self._save, self._record, interrupted)
                return self._finish()
            finally:
                arena.release()

    def _finish(self) -> dict[str, Any]:
        path, state = self.folder.path, self.state
        valid = self.trainer.conclude(self._record)[state.recipe.task]
        report.draw_curves(path / "curves.png", state.history)
        report.write_card(path / "README.md", state, self.parameters, self.task.train.count, valid)
        state.summary = {
            "steps": state.step,
            "epochs": self.trainer.epochs,
            "seconds": time.monotonic() - self.started,
            "tokens_per_second": state.tokens_per_second,
            "parameters": self.parameters,
            "valid": valid,
        }
        self._save()
        return state.summary

    def _save(self) -> None:
        self.state.budget_seconds = time.monotonic() - self.started
        self.bundle.save(self.folder.path, self.trainer.model_weights())
        save_checkpoint(self.folder.checkpoint, self.state, self.trainer.tensors())

    def _record(self, measures: dict[str, Any]) -> None:
        state = self.state
        line = {
            "step": state.step,
            "epoch": round(self.trainer.epochs, 3),
            "seconds": round(state.loop_seconds, 2),
        }
        state.history.append(line | {key: float(value) for key, value in measures.items()})
        with (self.folder.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(state.history[-1]) + "\n")
        if "valid_loss" in measures:
            log.info(
                "Step %s, epoch %.1f: validation loss %.3f",
                f"{state.step:,}",
                line["epoch"],
                measures["valid_loss"],
            )

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """Downloads and compilation do not count against a budget."""
        began = time.monotonic()
        yield
        self.started += time.monotonic() - began

    def _check_data(self, request: Request, paths: list[Path]) -> None:
        fingerprints = [fingerprint(path) for path in paths]
        for path, now, then in zip(paths, fingerprints, request.fingerprints, strict=False):
            if now != then:
                raise LoomletError(
                    f"{path} has changed since this run began. Put it back, or train anew in another folder."
                )
        self.folder.record(request.model_copy(update={"fingerprints": fingerprints}))

    def _introduce(self, empty: int, choice: Choice) -> None:
        recipe, train, valid, engine = self.state.recipe, self.task.train, self.task.valid, self.engine
        log.info("Data: %s training pairs, %s for validation.", f"{train.count:,}", f"{valid.count:,}")
        empty, too_long = empty + train.empty + valid.empty, train.too_long + valid.too_long
        if empty or too_long:
            log.warning("Skipped pairs: %s with an empty side, %s longer than %d tokens.",
                        f"{empty:,}", f"{too_long:,}", recipe.longest)  # fmt: skip
        model = recipe.model
        log.info("Model (%s): %d+%d blocks, width %d, %s tokens in the vocabulary, %.1f million parameters.",
                 recipe.preset, model.layers, model.decoder_layers, model.width, f"{len(self.bundle.target):,}",
                 self.parameters / 1e6)  # fmt: skip
        ((unit, amount),) = recipe.budget.model_dump(exclude_none=True).items()
        _, seconds = workload(recipe, len(self.bundle.target), train.count, train.target_tokens, choice.speed)
        log.info("Budget: %s %s%s, on %s (%s, %d threads).%s", f"{amount:,}".removesuffix(".0"), unit if amount != 1 else unit[:-1],
                 "" if unit == "minutes" else f", about {duration(seconds)}", engine.device,
                 choice.reasons["precision"][0], engine.threads,
                 f" Going on from step {self.state.step:,}." if self.state.step else "")  # fmt: skip
