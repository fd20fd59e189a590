"""A thread that runs the models. Whatever arrives while it is busy goes into its next batch or step."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from time import monotonic
from typing import Any

from msgspec import Struct, field

from loomlet.api.model import Model
from loomlet.decoding.sampling import Continuation, continue_all
from loomlet.decoding.stepper import Stepper
from loomlet.ops.cpu.launch import dismiss_team
from loomlet.ops.engines import on_one_core
from loomlet.runtime.replay import borrowed
from loomlet.runtime.workers import unwanted
from loomlet.tasks.generating import Generation

TURN_TEXTS, TURN_CHARACTERS = 256, 1 << 14  # a longer request takes turns with the others
RETURN_SECONDS = 0.0004  # for each client of the last batch to send its next request, and so share the next batch
PIECE_SECONDS = 0.1  # between deliveries of streamed text, since each takes a core from the model
Run = Callable[[list[Any]], Sequence[Any]]
Piece = tuple[int, str, str | None]  # which generation, its new text, and why it is over if it is


class Mailbox(list[Any]):
    """From the worker to one request. It is touched only in the event loop."""

    abandoned = False
    filled: asyncio.Future[None] | None = None

    def put(self, letter: Any) -> None:
        self.append(letter)
        if self.filled and not self.filled.done():
            self.filled.set_result(None)

    async def emptied(self) -> list[Any]:
        if not self:
            self.filled = asyncio.get_running_loop().create_future()
            await self.filled
        letters, self[:] = self[:], []
        for letter in letters:
            if isinstance(letter, BaseException):
                raise letter if isinstance(letter, Exception) else RuntimeError(letter)
        return letters


class Job(Struct, eq=False):
    kind: tuple[Model, Hashable]  # jobs of one kind can share a call of `run`
    run: Run
    waiting: deque[Any]
    mailbox: Mailbox
    results: list[Any] = field(default_factory=list)


class Stream(Struct):
    model: Model
    index: int
    generation: Generation
    mailbox: Mailbox
    eager: bool  # wants each piece, and not only the whole


class Worker:
    def __init__(self, models: Sequence[Model], has_company: Callable[[], bool]) -> None:
        """With company, its batches take one core."""
        self.has_company, self.clients = has_company, 0
        self.wake, self.closed, self.thread = threading.Event(), False, threading.Thread(target=self._work, daemon=True)
        self.jobs, self.streams = deque[Job](), dict[Continuation, Stream]()
        self.joining = {model: deque[Continuation]() for model in models}
        self.letters, self.delivery_due = list[tuple[Mailbox, Any]](), 0.0
        self.writing = dict[Model, Iterator[bool]]()
        self.expected = 1  # the jobs worth waking for

    def start(self) -> None:
        self.loop = asyncio.get_running_loop()
        dismiss_team()  # that loaded the models
        self.thread.start()

    def close(self) -> None:
        self.closed = True
        self.wake.set()
        self.thread.join()

    async def batched(self, model: Model, kind: Hashable, run: Run, items: Sequence[Any]) -> list[Any]:
        """`run(items)`, which gives a result for each."""
        self.jobs.append(job := Job((model, kind), run, deque(items), Mailbox()))
        if len(self.jobs) >= self.expected:
            self.wake.set()
        self.clients += 1
        try:
            return (await job.mailbox.emptied())[0]
        finally:
            self.clients -= 1
            job.mailbox.abandoned = True

    async def generated(
        self, model: Model, generations: Sequence[Generation], eager: bool
    ) -> AsyncIterator[list[Piece]]:
        """The pieces as they come. Closing it stops the generations."""
        mailbox, left = Mailbox(), len(generations)
        self.streams.update({x.continuation: Stream(model, i, x, mailbox, eager) for i, x in enumerate(generations)})
        self.joining[model].extend([each.continuation for each in generations])
        self.wake.set()
        try:
            while left:
                pieces = await mailbox.emptied()
                left -= sum(bool(finish) for _, _, finish in pieces)
                yield pieces
        finally:
            for generation in generations:
                generation.continuation.unwanted = True
                del self.streams[generation.continuation]

    def _work(self) -> None:
        writing = self.writing
        while not self.closed:
            self.wake.clear()
            served = self._turn() if self.jobs else 0
            for model, joining in self.joining.items():
                if joining or model in writing:
                    with model.engine.running():
                        if not next(writing.setdefault(model, self._steps(model)), False):
                            del writing[model]
            waiting = len(self.jobs)
            if served or not writing or monotonic() >= self.delivery_due:
                self._deliver()
            if not writing and not any(self.joining.values()) and not self.closed:
                self._rest(served + waiting if served else 0)

    def _rest(self, clients: int) -> None:
        """Until there is work. If several clients were there a moment ago, briefly until they all are."""
        self.expected = clients
        self.wake.clear()
        if 1 < clients > len(self.jobs) and not self._is_called():
            self.wake.wait(min(clients, 32) * RETURN_SECONDS)
        self.expected = 1
        if not self.jobs and not self._is_called():
            self.wake.wait()

    def _is_called(self) -> bool:
        return self.closed or any(self.joining.values())

    def _is_needed_elsewhere(self) -> bool:
        """The least Python between steps is the best, since each has emptied the processor's caches."""
        others = len(self.joining) > 1 and (len(self.writing) > 1 or any(self.joining.values()))
        return bool(self.jobs or self.closed or others or (self.letters and monotonic() >= self.delivery_due))

    def _deliver(self) -> None:
        def put(letters: list[tuple[Mailbox, Any]]) -> None:
            for mailbox, letter in letters:
                mailbox.put(letter)

        if self.letters:
            with suppress(RuntimeError):  # the loop has closed
                self.loop.call_soon_threadsafe(put, self.letters)
            self.letters, self.delivery_due = [], monotonic() + PIECE_SECONDS

    def _turn(self) -> int:
        """One batch, from the first job and the others of its kind. Gives the number of jobs that it ended."""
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
        before = len(self.letters)
        if taken:
            copy_context().run(self._run, taken)
        return len(self.letters) - before

    def _run(self, taken: dict[Job, list[Any]]) -> None:
        try:
            on_one_core.set(self.has_company())
            unwanted.set(lambda: self.closed or all(job.mailbox.abandoned for job in taken))
            results = iter(next(iter(taken)).run([item for items in taken.values() for item in items]))
        except BaseException as error:  # a library's panic is no Exception, and must not end this thread
            for job, items in taken.items():  # so that one request's mistake fails no other
                self._run({job: items}) if len(taken) > 1 else self.letters.append((job.mailbox, error))
            return
        for job, items in taken.items():
            job.results += [next(results) for _ in items]
            self.jobs.append(job) if job.waiting else self.letters.append((job.mailbox, job.results))

    def _steps(self, model: Model) -> Iterator[bool]:
        """Generate until none of its streams is left, pausing between steps if there is anything else to do."""
        stepped = set[Continuation]()
        try:
            with borrowed(model.bundle.network, Stepper) as stepper:
                for continuation in continue_all(stepper, self.joining[model], model.bundle.vocabulary.end):
                    if stream := self.streams.get(continuation):
                        piece, finish = stream.generation.advance(), continuation.finish
                        if finish or (piece and stream.eager):
                            text = piece if stream.eager else stream.generation.text
                            self.letters.append((stream.mailbox, (stream.index, text, finish)))
                            self.delivery_due *= not finish
                    if continuation in stepped or continuation.finish:
                        stepped.clear()
                        if self._is_needed_elsewhere():
                            yield True
                    stepped.add(continuation)
        except BaseException as error:
            self.letters += [(x.mailbox, error) for x in list(self.streams.values()) if x.model is model]
