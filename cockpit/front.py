"""What every connection passes first, be it a page, a socket, the API or `/mcp`.

Browsers send a host's cookies to all of its ports, so both Host and Origin are compared with their port.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

Application = Callable[[Any, Any, Any], Awaitable[None]]

_DEFAULT_PORTS = {"http": 80, "https": 443}
_WRONG_HOST = (
    "This site is not served under that host name and port. "
    "Use its own address. If you run it, set COCKPIT_URL to the address that people type.\n"
)
_WRONG_ORIGIN = "This request came from a page of another site or port, and is refused.\n"


@dataclass(frozen=True)
class Origin:
    scheme: str
    host: str
    port: int


def origin_of(url: str) -> Origin | None:
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except (ValueError, KeyError):
        return None
    return Origin(parts.scheme, parts.hostname, port) if parts.hostname and "@" not in parts.netloc else None


def header(scope: Any, name: str) -> str:
    return ",".join(value.decode("latin-1") for key, value in scope["headers"] if key == name.encode())


def guarded(application: Application) -> Application:
    async def front(scope: Any, receive: Any, send: Any) -> None:
        addressed = _addressed(scope)
        if addressed is None:
            await refuse(scope, send, 400, _WRONG_HOST)
        elif not _is_from_our_page(scope, addressed):
            await refuse(scope, send, 403, _WRONG_ORIGIN)
        else:
            await application(scope | _as_sent(scope, addressed), receive, send)

    return front


def _addressed(scope: Any) -> Origin | None:
    """The public address, or a local name with the port that is listening."""
    host, public = header(scope, "host"), origin_of(settings.COCKPIT_URL)
    if public and origin_of(f"{public.scheme}://{host}") == public:
        return public
    local = origin_of(f"http://{host}")
    names = [name.strip("[]") for name in settings.ALLOWED_HOSTS]
    return local if local and local.host in names and local.port == scope["server"][1] else None


def _is_from_our_page(scope: Any, addressed: Origin) -> bool:
    origin = header(scope, "origin")
    if not origin:
        # Programs send none. A browser always names one for a socket, which has no CSRF token.
        return bool(scope["type"] == "http")
    return (found := origin_of(origin)) is not None and found in (addressed, origin_of(settings.COCKPIT_URL))


def _as_sent(scope: Any, addressed: Origin) -> dict[str, Any]:
    """The scheme and the client's address, as they were before the proxies."""
    client, scheme = scope["client"][0], addressed.scheme
    if _is_proxy(client) and (said := header(scope, "x-forwarded-proto")) in _DEFAULT_PORTS:
        scheme = said
    # Each proxy appends its own peer. What stands before the first stranger is only the stranger's word.
    for hop in reversed(header(scope, "x-forwarded-for").split(",")):
        if not _is_proxy(client):
            break
        try:
            client = str(ip_address(hop.strip()))
        except ValueError:
            break
    return {"client": (client, scope["client"][1])} | ({"scheme": scheme} if scope["type"] == "http" else {})


def _is_proxy(address: str) -> bool:
    return any(ip_address(address) in network for network in settings.COCKPIT_PROXIES)


async def refuse(scope: Any, send: Any, status: int, text: str) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    headers = [(b"content-type", b"text/plain"), (b"x-content-type-options", b"nosniff")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": text.encode()})
