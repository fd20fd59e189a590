"""`/predict`."""

from functools import partial
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from loomlet.api.predictor import texts_of
from loomlet.tasks.kinds import needs_of

from .limits import LONGEST_QUESTION
from .replies import Fields, Many, Refusal, json_object, reply
from .served import Served

Texts = Annotated[list[str], Field(max_length=100, fail_fast=True)]


class Named(TypedDict, total=False):
    question: str
    context: str
    choices: Texts


Input = str | Annotated[list[str | Texts], Field(max_length=100, fail_fast=True)] | Named


class Asked(Fields):
    model: str | None = None
    task: str | None = None
    inputs: Many[Input] | str
    top: Annotated[int, Field(ge=1, le=100)] | None = None
    abstain: float | None = None


async def predict(request: Request) -> Response:
    asked = Asked.of(json_object(request.scope["body"]))
    served: Served = request.app.models.pick(asked.model, "predict")
    inputs = [asked.inputs] if isinstance(asked.inputs, str) else asked.inputs
    head = served.model.predicting_head(asked.task)
    counts = needs_of(head).texts
    await served.check_size([text for entry in inputs for text in _read(texts_of(entry, counts), head.config.kind)])
    options = {"task": head.name, "top": asked.top, "abstain": asked.abstain}
    results = await served.batched(tuple(options.values()), partial(served.model.predict, **options), inputs)
    keys = ["prediction", "confidence", *["alternatives"] * bool(asked.top)]
    return reply([{key: getattr(result, key) for key in keys} for result in results])


def _read(texts: tuple[str, ...], kind: str) -> tuple[str, ...]:
    """The texts that an input costs. A context is read again with each choice, and with each part of a question."""
    first, *others = texts
    if kind == "answer" and len(first) > LONGEST_QUESTION:
        raise Refusal(400, f"A question may have {LONGEST_QUESTION:,} characters.")
    return (*others, *[first] * len(others)) if kind == "choose" else texts
