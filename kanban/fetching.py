"""Reading a URL that an agent chose. It must never become a way into this machine or its network."""

import contextlib
import http.client
import socket
import threading
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, urljoin, urlsplit

from kanban.errors import RefusalError

PATIENCE_SECONDS = 60.0
_CONNECT_SECONDS = 10
_MAX_REDIRECTS = 5
_NAT64 = ip_network("64:ff9b::/96")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if carried := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(carried))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


@contextlib.contextmanager
def fetch(url: str) -> Iterator[http.client.HTTPResponse]:
    """Refuses, on leaving, if the reply was not whole."""
    sockets = _Sockets()
    timer = threading.Timer(PATIENCE_SECONDS, sockets.expire)
    timer.daemon = True
    timer.start()
    try:
        with _follow(url, sockets) as response:
            yield response
            if response.length or sockets.expired:
                raise ConnectionError("the reply was cut short")
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = f"it took over {PATIENCE_SECONDS:g} seconds" if sockets.expired else str(error)[:200]
        raise RefusalError(f"Cannot fetch that URL: {cause}. Check it, or attach a copy of the file.") from None
    finally:
        timer.cancel()
        for each in sockets.opened:
            each.close()


class _Sockets:
    def __init__(self) -> None:
        self.opened: list[socket.socket] = []
        self.expired = False

    def connect(self, target: tuple[str, int], *_: object) -> socket.socket:
        """To an address that was checked, so that a name cannot change its answer in between."""
        host, port = target
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if not all(map(is_public, addresses)):
            raise RefusalError(f"{host} is a private or local address, which is never fetched. Attach the file itself.")
        fault: OSError = TimeoutError()
        for address in addresses:
            if self.expired:
                break
            try:
                connection = socket.create_connection((address, port), _CONNECT_SECONDS)
            except OSError as error:
                fault = error
                continue
            connection.settimeout(None)  # From here on, the timer ends every wait.
            self.opened.append(connection.dup())  # TLS takes the original over.
            if self.expired:
                self.expire()
            return connection
        raise fault

    def expire(self) -> None:
        self.expired = True
        for each in self.opened:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _follow(url: str, sockets: _Sockets) -> http.client.HTTPResponse:
    for _ in range(_MAX_REDIRECTS + 1):
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise RefusalError("Only an http or https URL with a host can be fetched. Attach the file itself.")
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(parts.hostname, parts.port or kind.default_port)
        connection._create_connection = sockets.connect  # type: ignore[attr-defined]
        target = quote(f"{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}", safe="%/:=&?~+!$,;'@()*[]")
        try:
            connection.request("GET", target, headers={"User-Agent": "hermes-cockpit", "Connection": "close"})
            response = connection.getresponse()
        finally:
            # The reply holds the socket open until it is closed itself.
            if connection.sock:
                connection.sock.close()
        if response.status == 200:
            return response
        response.close()
        if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
            raise ConnectionError(f"it answered with HTTP {response.status}")
        url = urljoin(url, response.headers["Location"])
    raise ConnectionError(f"it redirects more than {_MAX_REDIRECTS} times")
