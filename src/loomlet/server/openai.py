"""OpenAI's routes for models, completions and embeddings."""

import asyncio
import base64
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import Field, PositiveInt
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from loomlet.config.generation import Sampling
from loomlet.config.schema import given
from loomlet.tasks.generating import Generation, begin

from .limits import MOST_COMPLETIONS
from .replies import Fields, Many, Refusal, json_object, reply
from .served import Served

NEUTRAL: dict[str, Any] = {"suffix": "", "logit_bias": {}, "presence_penalty": 0, "frequency_penalty": 0, "best_of": 1}
Stop = Annotated[str, Field(max_length=256)]


class StreamOptions(Fields):
    include_usage: bool = False


class Completion(Fields):
    model: str | None = None
    prompt: str | Annotated[Many[str], Field(min_length=1)] = ""
    n: PositiveInt = 1
    echo: bool = False
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    stop: Stop | Annotated[list[Stop], Field(max_length=16, fail_fast=True)] = Field(default_factory=list)
    seed: int | None = None


class Embedding(Fields):
    model: str | None = None
    input: str | Annotated[Many[str], Field(min_length=1)]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


class Events(Response):
    """Server-sent events. Unlike Starlette's stream, it closes its source the moment that it is cancelled."""

    def __init__(self, source: Any) -> None:
        self.source, self.status_code, self.background = source, 200, None
        self.init_headers({"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with aclosing(self.source) as source:
            async for events in source:
                body = b"".join(b"data: %b\n\n" % to_json(event) for event in events)
                await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body", "body": b"data: [DONE]\n\n"})


def _card(served: Served) -> dict[str, Any]:
    return {"id": served.name, "object": "model", "created": served.created, "owned_by": "loomlet"}


async def models(request: Request) -> Response:
    return reply({"object": "list", "data": list(map(_card, request.app.models.values()))})


async def model(request: Request) -> Response:
    return reply(_card(request.app.models.pick(request.path_params["name"], "run")))


async def completions(request: Request) -> Response:
    asked = Completion.of(fields := json_object(request.scope["body"]))
    served: Served = request.app.models.pick(asked.model, "generate")
    prompts = [asked.prompt] if isinstance(asked.prompt, str) else asked.prompt
    if len(prompts) * asked.n > MOST_COMPLETIONS:
        raise Refusal(400, f"A request may ask for {MOST_COMPLETIONS} completions. Send fewer prompts, or lower n.")
    await served.check_size(prompts)
    arguments = served.model.bundle, prompts, _sampling(asked, fields), asked.n
    generations = begin(*arguments) if sum(map(len, prompts)) < 4000 else await asyncio.to_thread(begin, *arguments)
    head = {"id": f"cmpl-{uuid.uuid4().hex}", "object": "text_completion", "created": int(time.time())}
    head["model"], echoes = served.name, [prompt * asked.echo for prompt in prompts for _ in range(asked.n)]

    async def choices() -> AsyncIterator[list[dict[str, Any]]]:
        async with aclosing(served.crew.first.generated(served.model, generations, eager=asked.stream)) as source:  # type: ignore[type-var]
            async for pieces in source:
                found = []
                for index, text, finish in pieces:
                    text, echoes[index], reason = echoes[index] + text, "", "stop" if finish == "end" else finish
                    found.append({"index": index, "text": text, "logprobs": None, "finish_reason": reason})
                yield found

    async def events() -> AsyncIterator[list[dict[str, Any]]]:
        async with aclosing(choices()) as source:  # type: ignore[type-var]
            async for found in source:
                yield [head | {"choices": [choice], "usage": None} for choice in found]
        if asked.stream_options.include_usage:
            yield [head | {"choices": [], "usage": _usage(generations, asked.n)}]

    if asked.stream:
        return Events(events())
    whole = sorted([choice async for found in choices() for choice in found], key=lambda choice: choice["index"])
    return reply(head | {"choices": whole, "usage": _usage(generations, asked.n)})


async def chat(_: Request) -> Response:
    """Most of OpenAI's clients try this first."""
    raise Refusal(404, "These models continue a text, and do not chat. Send a `prompt` to /v1/completions.")


def _sampling(asked: Completion, fields: dict[str, Any]) -> Sampling:
    for key, neutral in (NEUTRAL | {"logprobs": None}).items():
        if fields.get(key) not in (None, neutral, asked.n if key == "best_of" else None):
            raise Refusal(400, f"This server does not offer `{key}`. Leave it out.")
    options = given({key: fields.get(key) for key in Sampling.__struct_fields__})
    options |= {"temperature": 0, "top_p": 1} if options.get("top_p") == 0 else {}
    stop = list(filter(None, [asked.stop] if isinstance(asked.stop, str) else asked.stop))
    return Sampling.checked({"max_tokens": 16} | options | {"stop": stop, "seed": asked.seed and asked.seed % 2**64})


def _usage(generations: Sequence[Generation], samples: int) -> dict[str, int]:
    read = sum(each.continuation.start for each in generations[::samples])
    written = sum(each.continuation.generated for each in generations)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


async def embeddings(request: Request) -> Response:
    asked = Embedding.of(json_object(request.scope["body"]))
    served: Served = request.app.models.pick(asked.model, "embed")
    if asked.dimensions not in (None, width := served.model.bundle.config.model.width):
        raise Refusal(400, f"This model's vectors have {width} dimensions. Leave `dimensions` out.")
    await served.check_size(texts := [asked.input] if isinstance(asked.input, str) else asked.input)

    def run(batch: list[str]) -> list[tuple[Any, int]]:
        return list(zip(served.model.embed(batch), map(len, served.vocabulary.encode(batch)), strict=True))

    vectors, counts = zip(*await served.batched("embed", run, texts), strict=True)
    forms = (
        base64.b64encode(x.astype("<f4")).decode() if asked.encoding_format == "base64" else x.tolist() for x in vectors
    )
    data = [{"object": "embedding", "index": index, "embedding": form} for index, form in enumerate(forms)]
    usage = dict.fromkeys(["prompt_tokens", "total_tokens"], sum(counts))
    return reply({"object": "list", "data": data, "model": served.name, "usage": usage})
