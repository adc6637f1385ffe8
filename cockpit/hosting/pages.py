"""The gateway's own pages. They are on the app's side: no session, and nothing that changes the board."""

from functools import cache
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string

from cockpit.front import refuse
from cockpit.hosting.visits import Visit
from kanban.folders import public_url
from kanban.models import HostedApp

FILES = {
    "/.cockpit/style.css": ("text/css", "css/system.css", "hosting/gateway.css"),
    "/.cockpit/mark.svg": ("image/svg+xml", "mark.svg"),
}
_POLICY = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'"


async def send_frame(visit: Visit, app: HostedApp, target: str, send: Any) -> None:
    context = {"card": app.card, "source": visit.app_origin + target, "cockpit": public_url()}
    # `frame-src` also governs wherever the framed page then goes, by link, script or redirect.
    policy = f"{_POLICY}; frame-src {visit.app_origin}; frame-ancestors 'none'"
    await _send(send, 200, render_to_string("hosting/frame.html", context).encode(), policy=policy)


async def send_standing(visit: Visit, app: HostedApp, reason: str, send: Any) -> None:
    if not visit.is_in_frame:
        await refuse(visit.scope, send, 503, f"The app is {app.status}. {reason}\n\n{app.log}")
        return
    page = render_to_string("hosting/standing.html", {"app": app, "reason": reason})
    await _send(send, 503, page.encode(), policy=f"{_POLICY}; frame-ancestors {visit.frame_origin}")


async def send_gone(visit: Visit, send: Any) -> None:
    await refuse(visit.scope, send, 410, "This app is gone: its card is archived, or has no worktree.\n")


async def send_file(path: str, send: Any) -> None:
    await _send(send, 200, _content_of(path), FILES[path][0])


async def redirect(url: str, send: Any) -> None:
    await _send(send, 303, b"", location=url)


@cache
def _content_of(path: str) -> bytes:
    return b"\n".join((settings.ASSETS / "static" / name).read_bytes() for name in FILES[path][1:])


async def _send(
    send: Any, status: int, body: bytes, kind: str = "text/html", *, policy: str = _POLICY, location: str = ""
) -> None:
    headers = {
        "content-type": f"{kind}; charset=utf-8",
        "content-security-policy": policy,
        "cache-control": "no-store",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
        "x-robots-tag": "noindex, nofollow",
        "location": location,
    }
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers.items() if value]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})
