"""Django's requests, each answered in one visit to a pooled thread.

Django's own handler starts a thread for each request and crosses to it for every middleware, which took longer than
most of our views do.
"""

import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, cast

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections
from django.http import HttpResponseBase
from servestatic import ServeStaticASGI

from cockpit.front import Application

# Enough that views which wait, for git or for the write lock, leave room for the rest.
_THREADS = 64
# Fifty threads that vie for the interpreter took three times the processor time that the same requests take in pairs.
_AT_ONCE = 2
# A request that takes longer than this may be waiting for something, so the next one starts beside it.
_TURN_SECONDS = 0.02


class Pages(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="request")
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        async with self._turns:
            # An empty context, so that nothing which one request sets reaches the next on its thread.
            answering = asyncio.wrap_future(self._threads.submit(contextvars.Context().run, self._answer, scope, body))
            await asyncio.wait([answering], timeout=_TURN_SECONDS)
        response = await answering
        if not response.streaming:
            await self.send_response(response, send)
            return
        async with ThreadSensitiveContext():
            try:
                await self.send_response(response, send)
            finally:
                await sync_to_async(response.close)()

    def _answer(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        with body:
            signals.request_started.send(sender=self.__class__, scope=scope)
            request, refusal = self.create_request(scope, body)
            response = cast(HttpResponseBase, self.get_response(request) if request else refusal)
            if response.streaming:
                close_old_connections()
            else:
                response.close()
        return response


def with_static_files(application: Application) -> Application:
    """Straight from the folders that hold them, so that there is nothing to collect."""

    def add_headers(headers: Any, path: str, url: str) -> None:
        headers["X-Content-Type-Options"] = "nosniff"

    files = ServeStaticASGI(application, add_headers_function=add_headers)
    for finder in finders.get_finders():
        for storage in getattr(finder, "storages", {}).values():
            files.add_files(storage.location, prefix=settings.STATIC_URL)
    return cast(Application, files)
