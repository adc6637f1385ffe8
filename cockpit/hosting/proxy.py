"""Passing a request or a socket on to an app, and its answer back."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator
from contextlib import suppress
from typing import Any

import httpx2
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from cockpit.front import header
from cockpit.hosting.visits import Visit
from kanban.models import HostedApp

Headers = list[tuple[bytes, bytes]]

_OF_ONE_HOP = (b"connection", b"keep-alive", b"transfer-encoding", b"upgrade", b"te", b"trailer", b"expect")
# The frame decides the first two. The others would bind the browser beyond this one app, or hand on its address.
_OURS_TO_SAY = (b"x-frame-options", b"cross-origin-resource-policy", b"clear-site-data", b"alt-svc", b"referrer-policy")
# Nothing over plain http but itself: another port of this machine could overwrite the cockpit's cookies.
_POLICY = (
    "default-src 'self' https: wss: data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'self'; "
    "frame-ancestors 'self' {frame}"
)
_MAX_MESSAGE = 16 * 1024 * 1024

_transports: dict[asyncio.AbstractEventLoop, httpx2.AsyncHTTPTransport] = {}


class NoAnswerError(Exception):
    """Nothing has been sent to the visitor yet."""


async def forward_request(visit: Visit, app: HostedApp, receive: Any, send: Any) -> None:
    # Daphne already holds the whole body, and many development servers cannot read one in chunks.
    body = b"".join([part async for part in _body(receive)])
    headers = [pair for pair in _for_app(visit) if pair[0] != b"content-length"]
    url = httpx2.URL(scheme="http", host=app.address, port=app.port, path="/")
    extensions = {"target": visit.target.encode("latin-1"), "timeout": {"connect": 10}}
    request = httpx2.Request(visit.scope["method"], url, headers=headers, content=body, extensions=extensions)
    await _until_one_ends(_answer(request, visit, app, send), receive())


async def _answer(request: httpx2.Request, visit: Visit, app: HostedApp, send: Any) -> None:
    try:
        response = await _transport().handle_async_request(request)
    except httpx2.TransportError as error:
        raise NoAnswerError from error
    try:
        headers = list(_for_visitor(response.headers.raw, visit, app))
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        with suppress(httpx2.TransportError):
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        await response.aclose()


async def forward_socket(visit: Visit, app: HostedApp, receive: Any, send: Any) -> None:
    await receive()
    headers = [
        (name.decode(), value.decode("latin-1"))
        for name, value in _for_app(visit)
        if name != b"host" and not name.startswith(b"sec-websocket-")
    ]
    options: dict[str, Any] = {"proxy": None, "user_agent_header": None, "compression": None, "ping_interval": None}
    try:
        # With a socket of ours, a redirect cannot lead the connection elsewhere.
        upstream = await connect(
            f"ws://{header(visit.scope, 'host')}{visit.target}",
            sock=await asyncio.to_thread(socket.create_connection, (app.address, app.port), 10),
            additional_headers=headers,
            subprotocols=visit.scope["subprotocols"] or None,
            max_size=_MAX_MESSAGE,
            **options,
        )
    except (OSError, ValueError, WebSocketException) as error:
        raise NoAnswerError from error
    try:
        await send({"type": "websocket.accept", "subprotocol": upstream.subprotocol})
        await _until_one_ends(_pass_up(receive, upstream), _pass_down(upstream, send))
    finally:
        await upstream.close()


async def _pass_up(receive: Any, upstream: ClientConnection) -> None:
    while (message := await receive())["type"] == "websocket.receive":
        with suppress(WebSocketException):
            await upstream.send(message["text"] if message.get("text") is not None else message["bytes"])


async def _pass_down(upstream: ClientConnection, send: Any) -> None:
    with suppress(WebSocketException):
        async for message in upstream:
            await send({"type": "websocket.send", "text" if isinstance(message, str) else "bytes": message})
    # Daphne can send no other codes.
    await send({"type": "websocket.close", "code": code if (code := upstream.close_code or 0) >= 3000 else 1000})


async def _until_one_ends(*work: Coroutine[Any, Any, Any]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()


async def _body(receive: Any) -> AsyncIterator[bytes]:
    while True:
        message = await receive()
        yield message.get("body", b"")
        if not message.get("more_body"):
            return


def _transport() -> httpx2.AsyncHTTPTransport:
    """Not a client, which would keep cookies. No connection is kept, as a port may next be another app's."""
    loop = asyncio.get_running_loop()
    if loop not in _transports:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        _transports[loop] = httpx2.AsyncHTTPTransport(limits=limits, verify=False)  # It never speaks TLS.
    return _transports[loop]


def _for_app(visit: Visit) -> Headers:
    own = [pair for pair in visit.scope["headers"] if not pair[0].startswith((b"x-forwarded-", b"forwarded"))]
    scheme = visit.app_origin.partition(":")[0].encode()
    return [*(pair for pair in own if pair[0] not in _OF_ONE_HOP), (b"x-forwarded-proto", scheme)]


def _for_visitor(headers: Iterable[tuple[bytes, bytes]], visit: Visit, app: HostedApp) -> Iterator[tuple[bytes, bytes]]:
    own_port = rb"(?i)^(?:https?:)?//[^/?#]+:%d(?=[/?#]|$)" % app.port
    for name, value in ((name.lower(), value) for name, value in headers):
        if name == b"location":
            yield name, re.sub(own_port, visit.app_origin.encode(), value)
        elif name == b"set-cookie":
            yield name, re.sub(rb"(?i);\s*domain\s*=[^;]*", b"", value)
        elif name == b"content-security-policy":
            yield name, re.sub(rb"(?i)frame-ancestors[^;,]*", b"", value)
        elif name not in (*_OF_ONE_HOP, *_OURS_TO_SAY):
            yield name, value
    yield b"content-security-policy", _POLICY.format(frame=visit.frame_origin).encode()
    yield b"referrer-policy", b"same-origin"
    # What the frame loaded must not be reused for a whole tab.
    yield b"vary", b"Sec-Fetch-Dest"
