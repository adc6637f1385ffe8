"""A real server as a browser without JavaScript meets it, and its sockets."""

import copy
import http.client
import re
import socket
from dataclasses import dataclass
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.cockpit import free_port

PATIENCE = 120


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str


class Visitor:
    """It connects to loopback whatever the address says, and keeps cookies."""

    def __init__(self, url, tls=None, source="127.0.0.1"):
        self.url, self.tls, self.source, self.cookies = url, tls, source, {}
        self.site = urlsplit(url)

    def ask(self, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.site.netloc)
        connection.sock = self._connect()
        if self.tls:
            connection.sock = self.tls.wrap_socket(connection.sock, server_hostname=self.site.hostname)
        sent = self._cookie() | {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            connection.request("GET" if body is None else "POST", path.removeprefix(self.url), body, sent)
            response = connection.getresponse()
            for line in response.headers.get_all("Set-Cookie", []):
                self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(line).items()}
            return Answer(response.status, response.headers, response.read().decode(errors="replace"))
        finally:
            connection.close()

    def submit(self, path, headers=None, **fields):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.ask(path).text)[1]
        body, kind = urlencode(fields | {"csrfmiddlewaretoken": token}), "application/x-www-form-urlencoded"
        return self.ask(path, body, Content_Type=kind, Origin=self.url, **headers or {})

    def listen(self, path, origin=None, host=None):
        """An open socket, or None if it is refused."""
        address = f"{'wss' if self.tls else 'ws'}://{host or self.site.netloc}{path.removeprefix(self.url)}"
        options = {"origin": self.url if origin is None else origin or None, "additional_headers": self._cookie()}
        try:
            return connect(address, sock=self._connect(), ssl=self.tls, open_timeout=PATIENCE, **options).__enter__()
        except InvalidStatus as refusal:
            assert refusal.response.status_code == 403
            return None

    def _connect(self):
        return socket.create_connection(("127.0.0.1", self.site.port), PATIENCE, (self.source, 0))

    def _cookie(self):
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}


def until_closed(opened):
    """The frames that are still to come, and the code with which the server then closes."""
    frames = []
    try:
        while True:
            frames.append(opened.recv(PATIENCE))
    except ConnectionClosed as closed:
        return frames, closed.rcvd and closed.rcvd.code


def tenant_instance(cockpit):
    """Not yet started, on the data folder of this installation."""
    beside = copy.copy(cockpit)
    beside.server, beside.port, beside.log_file = None, free_port(), cockpit.root / "tenant-instance.log"
    beside.url, beside.env = f"http://127.0.0.1:{beside.port}", cockpit.env | {"COCKPIT_MODE": "tenant"}
    return beside
