"""The WebSocket of an open page."""

from importlib import import_module
from typing import Any
from urllib.parse import parse_qs, urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host

from cockpit.access import identify
from cockpit.live.follower import Watcher, view_of, watchers


class PageSocket(AsyncWebsocketConsumer):
    channel_layer_alias = "none"  # The follower of its own process tells it.
    watcher: Watcher | None = None

    async def connect(self) -> None:
        tenant = await database_sync_to_async(audience, thread_sensitive=False)(self.scope)
        if tenant is None:
            await self.close()
            return
        seen = await database_sync_to_async(view_of, thread_sensitive=False)(tenant)
        await self.accept()
        self.watcher = Watcher(tenant, seen, self._tell)
        watchers.add(self.watcher)

    async def disconnect(self, code: int) -> None:
        if self.watcher:
            watchers.discard(self.watcher)

    async def _tell(self) -> None:
        await self.send("changed")


def audience(scope: Any) -> str | None:
    """The tenant whose changes this socket follows, "" for all changes, or None if it is refused."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    if not _is_our_page(headers.get("host", "").lower(), headers.get("origin", "").lower()):
        return None
    request = HttpRequest()
    session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    visitor = identify(get_user(request))
    if scope["path"] == "/live/" and visitor.founder:
        return ""
    if scope["path"] == "/t/live/":
        viewed = parse_qs(scope["query_string"].decode("latin-1")).get("tenant", [""])[0]
        return (viewed if visitor.founder and viewed.isprintable() else visitor.tenant) or None
    return None


def _is_our_page(host: str, origin: str) -> bool:
    """Cookies go to every port of a host, so the origin must match with its port."""
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        return False
    public = urlsplit(settings.COCKPIT_URL.lower())
    return origin in (f"http://{host}", f"https://{host}") or (
        bool(public.netloc) and origin == f"{public.scheme}://{public.netloc}"
    )
