"""The WebSocket of an open page. `cockpit.front` has checked its Host and Origin."""

from functools import partial
from importlib import import_module
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.core.exceptions import SuspiciousOperation
from django.http import Http404, HttpRequest, QueryDict, parse_cookie
from django.urls import resolve

from cockpit.front import header
from cockpit.live.follower import Subject, Watcher, in_thread, view_of, watchers

ACCESS_ENDED = 4403


class PageSocket(AsyncWebsocketConsumer):
    channel_layer_alias = "none"  # The follower of its own process tells it.
    watcher: Watcher | None = None

    async def connect(self) -> None:
        subject = await in_thread(audience, self.scope)
        if subject is None:
            await self.close()
            return
        seen = await in_thread(view_of, subject)
        await self.accept()
        tell, dismiss = partial(self.send, "changed"), partial(self.close, ACCESS_ENDED)
        self.watcher = Watcher(subject, seen, partial(audience, self.scope), tell, dismiss)
        watchers.add(self.watcher)

    async def disconnect(self, code: int) -> None:
        if self.watcher:
            watchers.discard(self.watcher)


def audience(scope: Any) -> Subject | None:
    """What this socket may follow, or None if it is refused."""
    request = HttpRequest()
    session_key = parse_cookie(header(scope, "cookie")).get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    try:
        route = resolve(scope["path"], "cockpit.live.urls")
        request.GET, request.user = QueryDict(scope["query_string"]), get_user(request)
        subject: Subject | None = route.func(request, **route.kwargs)
    except (Http404, SuspiciousOperation):
        return None
    return subject
