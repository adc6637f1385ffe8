import asyncio
from importlib import import_module
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

pages = get_asgi_application()

from cockpit.live.socket import PageSocket  # noqa: E402


async def http(scope: Any, receive: Any, send: Any) -> None:
    if scope["path"] in ("/mcp", "/mcp/"):
        # The SDK is slow to import, so that waits for the first request, and happens off the loop.
        mcp = await asyncio.to_thread(import_module, "cockpit.api.mcp")
        await mcp.application(scope, receive, send)
    else:
        await pages(scope, receive, send)


application = ProtocolTypeRouter({"http": http, "websocket": PageSocket.as_asgi()})
