"""The one thread that runs a model. Whatever has arrived while it was busy goes into its next batch or step."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from loomlet.api.model import Model
from loomlet.decoding.sampling import Continuation, continue_all
from loomlet.decoding.stepper import Stepper
from loomlet.runtime.replay import borrowed
from loomlet.runtime.workers import unwanted
from loomlet.store.bundles import StackBundle
from loomlet.tasks.generating import Generation

TURN_TEXTS, TURN_CHARACTERS = 256, 1 << 14  # a longer request takes turns with the others
Run = Callable[[list[Any]], Sequence[Any]]
Piece = tuple[int, str, str | None]  # which generation, its new text, and why it is over if it is


class Mailbox:
    """From the worker to one request."""

    def __init__(self) -> None:
        self.loop, self.queue, self.abandoned = asyncio.get_running_loop(), asyncio.Queue[Any](), False

    def post(self, letter: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self.queue.put_nowait, letter)

    async def next(self) -> Any:
        if isinstance(letter := await self.queue.get(), BaseException):
            raise letter if isinstance(letter, Exception) else RuntimeError(letter)
        return letter


@dataclass(eq=False)
class Job:
    kind: Hashable  # jobs of one kind can share a call of `run`
    run: Run
    waiting: deque[Any]
    mailbox: Mailbox
    results: list[Any] = field(default_factory=list)


@dataclass
class Stream:
    index: int
    generation: Generation
    mailbox: Mailbox
    eager: bool  # wants each piece, and not only the whole


class Worker:
    def __init__(self, model: Model) -> None:
        self.model, self.wake, self.closed = model, threading.Event(), False
        self.jobs, self.joining, self.streams = deque[Job](), deque[Continuation](), dict[Continuation, Stream]()
        self.thread = threading.Thread(target=self._work, daemon=True)

    def close(self) -> None:
        self.closed = True
        self.wake.set()
        self.thread.join()

    async def batched(self, kind: Hashable, run: Run, items: Sequence[Any]) -> list[Any]:
        """`run(items)`, which gives a result for each."""
        self.jobs.append(job := Job(kind, run, deque(items), Mailbox()))
        self.wake.set()
        try:
            return await job.mailbox.next()
        finally:
            job.mailbox.abandoned = True

    async def generated(self, generations: Sequence[Generation], eager: bool) -> AsyncIterator[list[Piece]]:
        """The pieces as they come. Closing it stops the generations."""
        mailbox, left = Mailbox(), len(generations)
        self.streams.update({x.continuation: Stream(i, x, mailbox, eager) for i, x in enumerate(generations)})
        self.joining.extend([each.continuation for each in generations])
        self.wake.set()
        try:
            while left:
                pieces = [await mailbox.next()]
                while not mailbox.queue.empty():
                    pieces.append(await mailbox.next())
                left -= sum(bool(finish) for _, _, finish in pieces)
                yield pieces
        finally:
            mailbox.abandoned = True
            for generation in generations:
                generation.continuation.unwanted = True
                del self.streams[generation.continuation]

    def _work(self) -> None:
        tokens: Iterator[bool] = iter(())
        with self.model.engine.running():
            while not self.closed:
                self.wake.clear()
                if self.jobs:
                    self._turn()
                if not next(tokens, False):
                    tokens = self._tokens() if self.joining else iter(())
                    if not self.jobs and not self.joining and not self.closed:
                        self.wake.wait()

    def _turn(self) -> None:
        """One batch, from the first job and the others of its kind. A job that is not over goes to the back."""
        kind, taken, texts, characters, others = self.jobs[0].kind, dict[Job, list[Any]](), 0, 0, []
        for job in [self.jobs.popleft() for _ in range(len(self.jobs))]:
            if job.kind != kind or texts >= TURN_TEXTS or characters >= TURN_CHARACTERS:
                others.append(job)
            elif not job.mailbox.abandoned:
                taken[job] = []
                while job.waiting and texts < TURN_TEXTS and characters < TURN_CHARACTERS:
                    taken[job].append(item := job.waiting.popleft())
                    texts, characters = texts + 1, characters + len(str(item))
        self.jobs.extendleft(reversed(others))
        if taken:
            copy_context().run(self._run, taken)

    def _run(self, taken: dict[Job, list[Any]]) -> None:
        try:
            unwanted.set(lambda: self.closed or all(job.mailbox.abandoned for job in taken))
            results = iter(next(iter(taken)).run([item for items in taken.values() for item in items]))
        except BaseException as error:  # a library's panic is no Exception, and must not end this thread
            for job, items in taken.items():  # so that one request's mistake fails no other
                self._run({job: items}) if len(taken) > 1 else job.mailbox.post(error)
            return
        for job, items in taken.items():
            job.results += [next(results) for _ in items]
            self.jobs.append(job) if job.waiting else job.mailbox.post(job.results)

    def _tokens(self) -> Iterator[bool]:
        """Generate until no stream is left, pausing once for each step."""
        bundle: StackBundle = self.model.bundle
        stepped = set[Continuation]()
        try:
            with borrowed(bundle.network, Stepper) as stepper:
                for continuation in continue_all(stepper, self.joining, bundle.vocabulary.end):
                    if stream := self.streams.get(continuation):
                        piece, finish = stream.generation.advance(), continuation.finish
                        if finish or (piece and stream.eager):
                            stream.mailbox.post(
                                (stream.index, piece if stream.eager else stream.generation.text, finish)
                            )
                    if continuation in stepped or continuation.finish:
                        stepped.clear()
                        yield True
                    stepped.add(continuation)
        except BaseException as error:
            for stream in list(self.streams.values()):
                stream.mailbox.post(error)
