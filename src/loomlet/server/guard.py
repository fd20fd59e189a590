"""What every request passes first: who may ask, how much, and whether the client is still there."""

import asyncio
import hmac
import ipaddress
import re
from contextlib import suppress
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .limits import BODY_SECONDS, MOST_BYTES, MOST_REQUESTS
from .replies import Refusal, error_reply

OPEN = "/", "/page.js", "/page.css", "/health"  # these tell nothing of the models
KEY_IN_FIELDS = "/translate", "/languages"  # where LibreTranslate's clients put it
UNWATCHED_SECONDS = 0.05  # most requests are answered sooner, and are spared a task that waits for a hang-up


@lru_cache(16)
def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def is_key(given: object, key: str | None) -> bool:
    return key is None or (isinstance(given, str) and hmac.compare_digest(given.encode(), key.encode()))


class Guard:
    """It leaves the whole body in `scope["body"]`, and in `scope["key"]` any key that is yet to be shown."""

    def __init__(self, app: ASGIApp, key: str | None, loopback: bool) -> None:
        self.app, self.key, self.loopback, self.in_hand = app, key, loopback, {True: 0, False: 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        shown = None
        try:
            self._admit(scope, headers := Headers(scope=scope))
            if scope["path"] in OPEN:
                return await self.app(scope, receive, send)
            self.in_hand[shown := scope["key"] is None] += 1  # those that have shown no key cannot crowd out the rest
            if self.in_hand[shown] > MOST_REQUESTS:
                raise Refusal(429, f"The server has {MOST_REQUESTS} requests in hand. Try again shortly.")
            scope["body"] = await _body(headers, receive)
            if scope["body"] is not None:
                await self._until_hung_up(scope, receive, send)
        except Refusal as refusal:
            await error_reply(scope["path"], refusal.status, str(refusal))(scope, receive, send)
        finally:
            if shown is not None:
                self.in_hand[shown] -= 1

    def _admit(self, scope: Scope, headers: Headers) -> None:
        """On loopback, a page from elsewhere could otherwise reach the server through the user's own browser."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if self.loopback and not is_loopback(re.sub(r":\d+$", "", host)):
            raise Refusal(403, "This server answers only to localhost. For other names, start it with --host.")
        if self.loopback and origin not in (None, f"http://{host}"):
            raise Refusal(403, "Pages from other origins may not use this server.")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        scope["key"] = None if is_key(token if scheme.lower() == "bearer" else None, self.key) else self.key
        if scope["key"] and scope["path"] not in OPEN + KEY_IN_FIELDS:
            raise Refusal(401, "This server needs its API key, as `Authorization: Bearer KEY`.")

    async def _until_hung_up(self, scope: Scope, receive: Receive, send: Send) -> None:
        """With the body read, the next message can only be that the client has gone. Its work is then cancelled."""
        unread: list[Message] = [{"type": "http.request", "body": scope["body"]}]
        watcher: asyncio.Handle | asyncio.Task[None]

        async def again() -> Message:
            return unread.pop() if unread else await asyncio.Future()

        async def watch() -> None:
            await receive()
            wait.reschedule(0)

        def start_watching() -> None:
            nonlocal watcher
            watcher = asyncio.create_task(watch())

        with suppress(TimeoutError):
            async with asyncio.timeout(None) as wait:
                watcher = asyncio.get_running_loop().call_later(UNWATCHED_SECONDS, start_watching)
                try:
                    await self.app(scope, again, send)
                finally:
                    watcher.cancel()


async def _body(headers: Headers, receive: Receive) -> bytes | None:
    """None if the client hangs up first."""
    body, more, declared = bytearray(), True, int(headers.get("content-length", 0))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more and max(declared, len(body)) <= MOST_BYTES:
                if (message := await receive())["type"] == "http.disconnect":
                    return None
                body += message.get("body", b"")
                more = message.get("more_body", False)
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    if max(declared, len(body)) > MOST_BYTES:
        raise Refusal(413, f"The body has over {MOST_BYTES:,} bytes. Send less at a time.")
    return bytes(body)
