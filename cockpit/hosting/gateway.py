"""The way to a hosted app: whatever is addressed to an app's host name comes here, and never reaches the cockpit.

A browser sends a host's cookies to all of its ports, so an app that could lead the tab to the cockpit's host name
and its own port would receive them. A person therefore sees an app only inside a frame that it cannot leave.
"""

import asyncio
import time
from typing import Any

from channels.db import database_sync_to_async

from cockpit.front import Application, header, refuse
from cockpit.hosting import pages
from cockpit.hosting.visits import Visit, visit_to
from kanban.hosting import addresses, visitors
from kanban.models import AppStatus, HostedApp

ENTRANCE = "/.cockpit/open"

_HOLD_SECONDS = 300
# A page is held only this long, and then a waiting page is shown.
_HOLD_PAGE_SECONDS = 1.5


def with_apps(cockpit: Application) -> Application:
    async def route(scope: Any, receive: Any, send: Any) -> None:
        label, _, domain = header(scope, "host").lower().partition(":")[0].partition(".")
        if domain != addresses.domain() or not label.startswith("t-"):
            await cockpit(scope, receive, send)
        elif visit := visit_to(label, scope):
            await _serve(visit, receive, send)
        else:
            await refuse(scope, send, 404, "There is no app at this address. Open it from its card.\n")

    return route


async def _serve(visit: Visit, receive: Any, send: Any) -> None:
    scope = visit.scope
    if header(scope, "origin") not in ("", visit.app_origin):
        await refuse(scope, send, 403, "This request came from a page of another site, and is refused.\n")
    elif header(scope, "service-worker"):
        # It could answer for a whole tab without asking here, and so outside the frame.
        await refuse(scope, send, 403, "A hosted app cannot have a service worker.\n")
    elif scope["type"] == "http" and scope["path"] in pages.FILES:
        await pages.send_file(scope["path"], send)
    elif visit.is_for_frame:
        await _serve_frame(visit, send)
    elif visit.would_fill_a_tab:
        await pages.redirect(visit.frame_origin + visit.target, send)
    else:
        await _serve_app(visit, receive, send)


async def _serve_frame(visit: Visit, send: Any) -> None:
    app = await _in_thread(visitors.arrive, visit.card_id, True) if visit.scope["type"] == "http" else None
    if app is None:
        await pages.send_gone(visit, send)
    else:
        await pages.send_frame(visit, app, ENTRANCE if visit.target == "/" else visit.target, send)


async def _serve_app(visit: Visit, receive: Any, send: Any) -> None:
    app = await _in_thread(visitors.arrive, visit.card_id, visit.opens_it, visit.scope["type"] == "http")
    deadline = time.monotonic() + (_HOLD_PAGE_SECONDS if visit.is_in_frame else _HOLD_SECONDS)
    while app and app.is_wanted and not app.is_ready and time.monotonic() < deadline:
        await asyncio.sleep(0.15)
        app = await _in_thread(visitors.look, visit.card_id)
    if app is None:
        await pages.send_gone(visit, send)
    elif not app.is_ready:
        await pages.send_standing(visit, app, app.stop_reason, send)
    elif obstacle := visitors.why_unreachable(app):
        app.status = AppStatus.FAILED
        await pages.send_standing(visit, app, obstacle, send)
    elif visit.scope["path"] == ENTRANCE:
        await pages.redirect(visit.app_origin + app.first_page, send)
    else:
        await _forward(visit, app, receive, send)


async def _forward(visit: Visit, app: HostedApp, receive: Any, send: Any) -> None:
    from cockpit.hosting import proxy  # Its clients would slow every start of the server.

    noted = time.monotonic()

    async def heard() -> Any:
        """What is said over a socket is use. That it is open is not, or a forgotten tab would keep an app for ever."""
        nonlocal noted
        message = await receive()
        if message["type"] == "websocket.receive" and time.monotonic() - noted > 1:
            noted = time.monotonic()
            await _in_thread(visitors.arrive, visit.card_id, False, False)
        return message

    forward = proxy.forward_request if visit.scope["type"] == "http" else proxy.forward_socket
    try:
        await forward(visit, app, heard, send)
    except proxy.NoAnswerError:
        await pages.send_standing(visit, app, "It did not answer this request.", send)


async def _in_thread(function: Any, *arguments: object) -> HostedApp | None:
    app: HostedApp | None = await database_sync_to_async(function, thread_sensitive=False)(*arguments)
    return app
