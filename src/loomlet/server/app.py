"""Putting the routes together, and listening."""

import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from types import SimpleNamespace
from typing import Any

import uvicorn
from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from loomlet.api.model import Model
from loomlet.errors import LoomletError
from loomlet.messages import log

from . import libretranslate, openai, pages, predicting
from .guard import Guard, is_loopback
from .replies import Refusal, reply
from .served import Catalogue


async def health(_: Request) -> Response:
    return reply({"status": "ok"})


ROUTES: dict[str, dict[str, Any]] = {
    "POST": {
        "/translate": libretranslate.translate,
        "/predict": predicting.predict,
        "/v1/completions": openai.completions,
        "/v1/chat/completions": openai.chat,
        "/v1/embeddings": openai.embeddings,
        "/languages": libretranslate.languages,
        "/page/attention": pages.attention,
    },
    "GET": {
        "/health": health,
        "/languages": libretranslate.languages,
        "/v1/models": openai.models,
        "/v1/models/{name:path}": openai.model,
        "/page/models": pages.models,
        **dict.fromkeys(pages.FILES, pages.page),
    },
}


def create_app(models: Catalogue, key: str | None, loopback: bool) -> Guard:
    """FastAPI's router alone. A whole application's layers add time to each request, and can send telemetry."""

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        for worker in models.crew.all:
            worker.start()
        yield
        for worker in models.crew.all:
            worker.close()

    router, shared = APIRouter(lifespan=lifespan, redirect_slashes=False), SimpleNamespace(models=models)
    for method, routes in ROUTES.items():  # plain routes, which have no dependencies to solve
        for path, endpoint in routes.items():
            router.add_route(path, endpoint, [method])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = shared
        try:
            await router(scope, receive, send)
        except HTTPException as error:
            raise Refusal(error.status_code, error.detail) from None
        except LoomletError as error:
            raise Refusal(400, str(error)) from None

    return Guard(app, key, loopback)


def listening(host: str, port: int, key: str | None) -> socket.socket:
    if not is_loopback(host) and not key:
        raise LoomletError(f"Others could reach {host!r}, so it needs a key. Set LOOMLET_API_KEY, or give --api-key.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise LoomletError(f"Cannot listen on {host}, port {port}: {error}. Give another --host or --port.") from None


def server_of(models: Catalogue, key: str | None, loopback: bool) -> uvicorn.Server:
    """It logs no request, since an address may hold a user's text or the key."""
    options: dict[str, Any] = {"access_log": False, "server_header": False, "proxy_headers": False, "ws": "none"}
    app = create_app(models, key, loopback)
    return uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2, **options))


def serve(names: Sequence[str], load: Callable[[str], Model], host: str, port: int, key: str | None) -> None:
    with listening(host, port, key) as listener:
        models, address = Catalogue.of(names, load), f"[{host.strip('[]')}]" if ":" in host else host
        log.info(f"Serving {', '.join(models)} at http://{address}:{listener.getsockname()[1]}. Ctrl-C stops it.")
        server_of(models, key or None, is_loopback(host)).run([listener])
