"""The training loop, for every task."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from loomlet import ops
from loomlet.data.batching import Cursor
from loomlet.errors import LoomletError
from loomlet.messages import duration, log
from loomlet.models.module import Module
from loomlet.progress import progress
from loomlet.tasks import Batch, Scores, Task

from . import peers
from .optimizer import Optimizer
from .schedule import learning_rate
from .state import State

Record = Callable[[dict[str, Any]], None]  # takes a line's measures for the run's history

MOST_BAD_STEPS = 10  # in a row, with a loss or gradient that is not finite
LOG_POINTS, VALIDATIONS = 200, 20  # in a run, at most


class Trainer:
    def __init__(self, network: Module, tasks: dict[str, Task], state: State) -> None:
        """`network` holds every task's parameters."""
        self.network, self.tasks = network, tasks
        self.deadline = math.inf  # by which all must be over, on `time.monotonic()`
        self.state, self.recipe = state, state.recipe
        peers.follow(network.state_dict().values())
        self.optimizer = Optimizer(network, self.recipe.optimizer)
        self.optimizer.updates = state.updates = self.optimizer.updates | state.updates
        for name, task in tasks.items():  # under a shorter budget than before, less of the text may be prepared
            at = state.cursors.get(name, Cursor())
            state.cursors[name] = at if at.place < task.batcher.count else Cursor(at.epoch + 1)
        self.best: dict[str, Tensor] = {}
        to_beat = self.optimizer.average if self.recipe.validation.never_worse else {}
        self.first = {name: weight.clone() for name, weight in to_beat.items()}
        self.bad_steps = 0

    def run(self, checkpoint: Callable[[], None], record: Record, interrupted: Callable[[], bool]) -> None:
        """Train until the budget is spent or validation stops improving."""
        state, every = self.state, self.recipe.checkpoint
        first_progress = done = self.progress()
        started = saved_at = last = time.monotonic()
        losses: list[float] = []
        if (self.recipe.validation.at_start or self.first) and not state.step:
            record({"valid_loss": self.validate(done)})
        if self.first and not state.first_scores:
            state.first_scores = self.scores(self.first, started + 0.12 * (self.deadline - started))
            state.first_seconds = time.monotonic() - last
            last = time.monotonic()
        with progress("Training") as show:
            while not self.over(done):
                loss, rate = self.step(done)
                state.loop_seconds += time.monotonic() - last
                last, before, done = time.monotonic(), done, self.progress()
                losses += [loss] if math.isfinite(loss) else []
                if losses:
                    left = (last - started) * (1 - done) / max(done - first_progress, 1e-9)
                    speed = f"{state.tokens_per_second:,.0f} tokens/s"
                    show(done, f"loss {np.mean(losses):.3f}  {speed}  {duration(left)} left")
                if losses and int(done * LOG_POINTS) > int(before * LOG_POINTS):
                    record({"loss": np.mean(losses), "learning_rate": rate})
                    losses = []
                if done < 1 and self.validation_is_due(done):
                    record({"valid_loss": self.validate(done)})

                stop, overdue = peers.agree(interrupted()), peers.agree(last - saved_at) > every.every_seconds
                if stop or overdue or self.over(done) or state.step % (every.every_steps or math.inf) == 0:
                    checkpoint()
                    saved_at = time.monotonic()
                if stop:
                    raise KeyboardInterrupt
        if done < 1:
            log.info("Stopping early: the validation loss has not improved since step %s.", f"{state.best_step:,}")

    def rehearse(self) -> None:
        """Take a batch of each task forward and back, and learn nothing. On a GPU, the first of these compiles."""
        for name, task in self.tasks.items():
            examples, _ = task.batcher.next(self.state.cursors[name])
            with ops.noise():
                task.loss(task.batches(examples, 0.0, np.random.default_rng(0))[0], 1.0).backward()
        self.network.zero_grad()

    def over(self, done: float) -> bool:
        return done >= 1 or self.state.stale >= (self.recipe.validation.patience or math.inf)

    def step(self, done: float) -> tuple[float, float]:
        """One update, from one task's batches. Gives its mean loss, and the learning rate."""
        started, state, recipe = time.monotonic(), self.state, self.recipe
        state.step += 1
        name = self.next_task()
        task, batches = self.tasks[name], list[tuple[int, Batch]]()  # each with the key to its dropout
        for index in range(recipe.batch.accumulate * peers.count()):
            examples, state.cursors[name] = task.batcher.next(state.cursors[name])
            if index % peers.count() == peers.rank():
                rng = np.random.default_rng([recipe.seed, state.step, index])
                batches += zip(itertools.count(index, 1 << 20), task.batches(examples, done, rng))
        peers.add_up(sizes := torch.tensor([(batch.predictions, batch.tokens) for _, batch in batches]).sum(0))

        (predictions, tokens), loss = sizes.tolist(), torch.zeros((), device=ops.engine().device)
        for key, batch in batches:
            with ops.noise(recipe.seed, state.step, key):
                share = task.loss(batch, 1 / predictions)
            share.backward()
            loss += share.detach()
        peers.add_up(loss)
        peers.add_gradients(self.optimizer.weights.values())

        # A new budget on resuming can set progress back.
        state.warm_at = done if state.step <= recipe.schedule.warmup else min(state.warm_at, done)
        rate = learning_rate(recipe.schedule, recipe.optimizer.rate, state.step, done, state.warm_at)
        mean = float(loss)  # a GPU is not waited for again, and updates while the next batch is made
        self.bad_steps = 0 if math.isfinite(mean) and self.optimizer.step(rate) else self.bad_steps + 1
        if self.bad_steps:
            self.network.zero_grad()
            log.warning("Step %s was skipped: its loss or gradient is not finite.", f"{state.step:,}")
        if self.bad_steps >= MOST_BAD_STEPS:
            raise self.divergence()
        state.tokens += tokens
        state.step_seconds += time.monotonic() - started
        return mean, rate

    def next_task(self) -> str:
        """Of the tasks yet to finish this epoch, one drawn in proportion to its batches left."""
        cursors = self.state.cursors
        epoch = min(cursor.epoch for cursor in cursors.values())
        left = {name: self.tasks[name].batcher.left(at) for name, at in cursors.items() if at.epoch == epoch}
        draw = np.random.default_rng([self.state.step, self.recipe.seed]).integers(sum(left.values()))
        return list(left)[np.cumsum(list(left.values())).searchsorted(draw, "right")]

    @property
    def epochs(self) -> float:
        counts = {name: task.batcher.count for name, task in self.tasks.items()}
        return sum(at.epoch * counts[name] + at.place for name, at in self.state.cursors.items()) / sum(counts.values())

    def progress(self) -> float:
        """The share of the budget that is spent."""
        state, budget = self.state, self.recipe.budget
        if budget.steps or budget.epochs:
            return min(1.0, state.step / budget.steps if budget.steps else self.epochs / (budget.epochs or 1))
        if not state.tokens:
            return 0.0
        # Keep time for the ending: up to three passes for the loss. Scoring two sets of weights takes as much again;
        # or with beam search several times that, but it can be cut short.
        passes = sum(task.validation_tokens for task in self.tasks.values()) / state.tokens_per_second
        scoring = max(min(8 * passes, 0.035 * 60 * (budget.minutes or 0)), passes, 2.2 * state.first_seconds)
        ending = passes + scoring * any(task.main_score for task in self.tasks.values())
        left = self.deadline - time.monotonic() - ending - state.step_seconds / state.step
        spent = state.loop_seconds / (state.loop_seconds + max(left, 0.0))
        return peers.agree(min(1.0, max(spent, self.epochs / (self.recipe.schedule.most_epochs or math.inf))))

    def validation_is_due(self, done: float) -> bool:
        state, every = self.state, self.recipe.validation.every_steps
        if every:
            return state.step % every == 0
        # Validation costs a third as much a token as training does.
        affordable = state.tokens - state.validated_tokens > 16 * sum(t.validation_tokens for t in self.tasks.values())
        return affordable and done - state.validated_progress >= 1 / VALIDATIONS

    def validate(self, done: float) -> float:
        """The averaged weights' loss. They are kept if it is the best so far."""
        state = self.state
        with self.optimizer.using(self.optimizer.average):
            loss = peers.gathered(float(np.mean([task.validation_loss() for task in self.tasks.values()])))[0]
        if not math.isfinite(loss):
            raise self.divergence()
        state.validated_tokens, state.validated_progress = state.tokens, done
        state.stale += 1
        if state.best_loss is None or loss < state.best_loss:
            state.best_loss, state.best_step, state.stale = loss, state.step, 0
            self._keep_as_best(self.optimizer.average)
        return loss

    def _keep_as_best(self, weights: dict[str, Tensor]) -> None:
        for name, weight in weights.items():  # one at a time, so that two copies are never held
            self.best[name] = weight.clone()

    def conclude(self, record: Record) -> dict[str, Scores]:
        """Settle on the best model, and score it.

        Late in a run the loss often rises while the task's own score still improves, so the last weights
        compete on that score with those of the lowest loss, and with any first ones that are to be beaten.
        """
        state, last_loss = self.state, self.validate(1.0)
        record({"valid_loss": last_loss})
        mains = {name: key for name, task in self.tasks.items() if (key := task.main_score)}

        def merit(scores: dict[str, Scores]) -> float:
            return sum(scores[name][key] or 0 for name, key in mains.items())

        like, rivals = state.first_scores, state.best_step != state.step and mains
        halfway = (time.monotonic() + self.deadline) / 2
        last = self.scores(self.optimizer.average, halfway, like) if rivals else {}
        best = self.scores(self.best, self.deadline, like or last)
        if last and merit(last) > merit(best):
            best, state.best_loss, state.best_step = last, last_loss, state.step
            self._keep_as_best(self.optimizer.average)
        if like and merit(like) > merit(best):
            best, state.best_step = like, 0
            self._keep_as_best(self.first)
        if like and not state.best_step:
            log.warning("Training did not raise the validation score, so the model keeps its first weights.")
        return best

    def scores(
        self, weights: dict[str, Tensor], deadline: float, like: dict[str, Scores] | None = None
    ) -> dict[str, Scores]:
        with self.optimizer.using(weights):
            return {
                name: task.scores(deadline, like[name]["examples"] if like else None)
                for name, task in self.tasks.items()
            }

    def divergence(self) -> LoomletError:
        return LoomletError(
            f"Training diverged at step {self.state.step:,}: the loss is not finite, and those weights were not "
            f"saved. Train again with optimizer.rate below {self.recipe.optimizer.rate:g}, or a longer schedule.warmup."
        )

    def model_weights(self) -> dict[str, Tensor]:
        """What to save as the model: the best weights so far, with the frozen ones."""
        return dict(self.network.state_dict()) | (self.best or self.optimizer.average)

    def tensors(self) -> dict[str, Tensor]:
        """Every tensor that a checkpoint holds."""
        groups = {"weights": self.network.state_dict(), "best": self.best, "start": self.first}
        own = {f"{group}/{name}": x for group, members in groups.items() for name, x in members.items()}
        return own | self.optimizer.tensors()

    def restore(self, saved: Iterable[tuple[str, Tensor]]) -> None:
        if self.state.best_loss is not None:
            self.best = {name: torch.empty_like(x) for name, x in self.optimizer.average.items()}
        waiting = self.tensors()
        for name, tensor in saved:
            waiting.pop(name).copy_(tensor)
        assert not waiting
