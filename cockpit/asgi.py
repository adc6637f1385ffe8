import asyncio
from importlib import import_module
from typing import Any

import django
from channels.routing import ProtocolTypeRouter
from django.conf import settings

django.setup()

from cockpit.front import guarded, refuse  # noqa: E402
from cockpit.handler import Pages, with_static_files  # noqa: E402
from cockpit.hosting.gateway import with_apps  # noqa: E402
from cockpit.live.socket import PageSocket  # noqa: E402
from cockpit.tenant.instance import STATIC_FILES  # noqa: E402

pages = with_static_files(Pages())


async def http(scope: Any, receive: Any, send: Any) -> None:
    if scope["path"] in ("/mcp", "/mcp/"):
        # The SDK is slow to import, so that waits for the first request, and happens off the loop.
        mcp = await asyncio.to_thread(import_module, "cockpit.api.mcp")
        await mcp.application(scope, receive, send)
    else:
        await pages(scope, receive, send)


async def tenants_http(scope: Any, receive: Any, send: Any) -> None:
    if scope["path"].startswith("/static/") and not scope["path"].startswith(STATIC_FILES):
        await refuse(scope, send, 404, "There is no such file.\n")
    else:
        await pages(scope, receive, send)


_http = tenants_http if settings.COCKPIT_MODE == "tenant" else http
application = guarded(ProtocolTypeRouter({"http": _http, "websocket": PageSocket.as_asgi()}))
if settings.COCKPIT_MODE != "tenant":
    application = with_apps(application)
