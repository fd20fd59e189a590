"""`/predict`."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from .replies import Fields, Many, json_object, reply
from .served import Served

router = APIRouter()
Texts = Annotated[list[str], Field(max_length=100)]
Input = (
    str | Annotated[list[str | Texts], Field(max_length=100)] | Annotated[dict[str, str | Texts], Field(max_length=9)]
)


class Asked(Fields):
    model: str | None = None
    task: str | None = None
    inputs: Many[Input] | str
    top: Annotated[int, Field(ge=1, le=100)] | None = None
    abstain: float | None = None


@router.post("/predict")
async def predict(request: Request) -> Response:
    asked = Asked.of(json_object(request.scope["body"]))
    served: Served = request.app.state.models.pick(asked.model, "predict")
    await served.check_size(_texts(inputs := [asked.inputs] if isinstance(asked.inputs, str) else asked.inputs))
    options = {"task": served.model.predicting_head(asked.task).name, "top": asked.top, "abstain": asked.abstain}
    results = await served.worker.batched(tuple(options.values()), partial(served.model.predict, **options), inputs)
    keys = ["prediction", "confidence", *["alternatives"] * bool(asked.top)]
    return reply([{key: getattr(result, key) for key in keys} for result in results])


def _texts(entry: Any) -> list[str]:
    parts = entry.values() if isinstance(entry, dict) else entry
    return [entry] if isinstance(entry, str) else [text for part in parts for text in _texts(part)]
