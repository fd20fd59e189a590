"""LibreTranslate's routes."""

import asyncio
from functools import cache
from typing import Annotated, Any, Literal

from babel import Locale
from fastapi import Request, Response
from pydantic import Field
from starlette.datastructures import ImmutableMultiDict, QueryParams

from loomlet.data.language import Languages, differ, likelihoods
from loomlet.data.wrapping import unwrapped

from .guard import is_key
from .limits import MOST_FIELDS
from .replies import Fields, Many, Refusal, json_object, reply
from .served import Catalogue, Served


class Asked(Fields):
    q: str | Annotated[Many[str], Field(min_length=1)]
    source: Annotated[str, Field(max_length=40)] = "auto"
    target: Annotated[str, Field(max_length=40)] | None = None
    format: Literal["text", "html"] = "text"  # tags are kept either way
    alternatives: int = 0
    model: str | None = None  # ours, to choose among translators of the same languages


def _form(form: ImmutableMultiDict[str, Any]) -> dict[str, Any]:
    """A repeated `q` is a list."""
    return dict(form) | ({"q": texts} if len(texts := form.getlist("q")) > 1 else {})


async def _fields(request: Request) -> dict[str, Any]:
    """From the address, and from a body of JSON or a form."""
    fields = _form(request.query_params) if request.scope["query_string"] else {}
    body, kind = request.scope["body"], request.headers.get("content-type", "")
    if kind.startswith("multipart/"):
        async with request.form(max_files=0, max_fields=MOST_FIELDS) as form:
            fields |= _form(form)
    elif body.lstrip()[:1] == b"{" or "json" in kind:
        fields |= json_object(body) if body else {}
    else:
        if body.count(b"&") > MOST_FIELDS:
            raise Refusal(400, f"A form may have {MOST_FIELDS} fields.")
        fields |= _form(QueryParams(body.decode(errors="replace")))
    if not is_key(fields.get("api_key"), request.scope["key"]):
        raise Refusal(403, "Invalid API key. Give the server's key as `api_key`.")
    return fields


def _translators(models: Catalogue) -> dict[str, Languages]:
    return {name: each.model.bundle.config.languages for name, each in models.items() if each.translates}


@cache
def language_name(code: str) -> str:
    return Locale("en").languages.get(code.partition("-")[0], code)


async def languages(request: Request) -> Response:
    await _fields(request)
    pairs = [[code or "und" for code in pair] for pair in _translators(request.app.models).values()]
    targets = {code: sorted({target for source, target in pairs if source == code}) for pair in pairs for code in pair}
    return reply([{"code": code, "name": language_name(code), "targets": targets[code]} for code in sorted(targets)])


async def translate(request: Request) -> Response:
    asked, models = Asked.of(await _fields(request)), request.app.models
    texts, able = [asked.q] if isinstance(asked.q, str) else asked.q, _able(asked, models)
    await able[0].check_size(texts)
    if asked.format == "html":
        texts = await asyncio.to_thread(lambda: list(map(unwrapped, texts)))
    chosen, extra = [able[0]] * len(texts), dict[str, list[Any]]()
    if asked.source == "auto" and ("source" in asked.model_fields_set or not asked.model):
        found = await asyncio.to_thread(lambda: [_detected(text, able) for text in texts])
        chosen, extra["detectedLanguage"] = [served for served, _ in found], [language for _, language in found]
    if asked.alternatives > 0:
        extra["alternatives"] = [[] for _ in texts]

    results: dict[int, Any] = {}
    for served in able:
        if places := [i for i, each in enumerate(chosen) if each is served]:
            own = [texts[i] for i in places]
            results.update(zip(places, await served.batched("translate", served.model.translations, own), strict=True))
    keys = {"translatedText": "text", "confidence": "confidence", "flags": "flags"}
    columns = {key: [getattr(results[i], name) for i in range(len(texts))] for key, name in keys.items()} | extra
    return reply({key: values[0] for key, values in columns.items()} if isinstance(asked.q, str) else columns)


def _able(asked: Asked, models: Catalogue) -> list[Served]:
    """The translators that fit, the best first. A language that a model does not know of itself fits any."""
    pairs = _translators(models)
    if asked.model or not asked.target:
        pairs = {(name := models.pick(asked.model, "translate").name): pairs[name]}
    wanted = None if asked.source == "auto" else asked.source, asked.target
    fitting = [name for name, own in pairs.items() if not differ(own, wanted)]
    if not fitting:
        raise Refusal(400, f"{asked.source} to {asked.target} is not supported. See /languages.")
    return [models[name] for name in sorted(fitting, key=lambda name: pairs[name].count(None))]


def _detected(text: str, able: list[Served]) -> tuple[Served, dict[str, Any]]:
    """The translator whose source language is the likeliest."""
    chances = likelihoods(text)
    codes = [(each.model.bundle.config.languages[0] or max(chances, key=chances.__getitem__)) for each in able]
    chance, code, served = max(
        ((chances.get(code.partition("-")[0], 0.0), code, each) for code, each in zip(codes, able, strict=True)),
        key=lambda found: found[0],
    )
    return served, {"confidence": round(100 * chance, 1), "language": code}
