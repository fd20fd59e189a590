"""The page, and the two routes that only it needs."""

from importlib.resources import files
from typing import Annotated, Any

from fastapi import Request, Response
from pydantic import Field

from loomlet.api.info import describe
from loomlet.tasks.kinds import needs_of

from .libretranslate import language_name
from .replies import Fields, json_object, reply
from .served import Served

FILES = {"/": ("index.html", "html"), "/page.js": ("page.js", "javascript"), "/page.css": ("page.css", "css")}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Asked(Fields):
    model: str | None = None
    text: Annotated[str, Field(max_length=4000)]
    kind: str | None = None
    layer: int | None = None


async def page(request: Request) -> Response:
    name, kind = FILES[request.scope["path"]]
    return Response((files(__package__) / "page" / name).read_bytes(), headers=HEADERS, media_type=f"text/{kind}")


async def models(request: Request) -> Response:
    return reply(list(map(_described, request.app.models.values())))


def _described(served: Served) -> dict[str, Any]:
    config = served.model.bundle.config
    return describe(served.model.bundle) | {
        "name": served.name,
        "sides": [code and language_name(code) for code in config.languages] if served.translates else None,
        "generates": served.can("generate"),
        "tasks": [{"name": n, "kind": x.config.kind, "texts": needs_of(x).texts[0]} for n, x in served.heads.items()],
        "attends": served.translates or not config.words,
        "history": served.history,
    }


async def attention(request: Request) -> Response:
    asked = Asked.of(json_object(request.scope["body"]))
    served: Served = request.app.models.pick(asked.model, "run")

    def run(texts: list[str]) -> list[dict[str, Any]]:
        found = served.model.attention(texts[0], asked.kind)
        heads = found.of(asked.layer, None).astype(float).round(3).tolist()
        return [{"queries": found.queries, "keys": found.keys, "layers": len(found.weights), "heads": heads}]

    return reply((await served.batched(object(), run, [asked.text]))[0])
