"""The Unix socket that the local command line calls. Unlike HTTP, it tells which process is calling."""

import contextlib
import hmac
import json
import socket
import socketserver
import struct
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import connection

from cockpit.cli.router import StorageError, route
from cockpit.cli.terminal import Terminal
from cockpit.client import SERVED
from cockpit.home import KEY_NAME, SOCKET_NAME
from kanban.actor import OWNER, refuse_runs
from kanban.dispatch import health
from kanban.errors import ForbiddenError, RefusalError
from kanban.folders import home, secret_in
from kanban.machines.authority import refuse_runs_of_any_worker
from kanban.transaction import committed

_MAX_REQUEST_BYTES = 16 * 1024 * 1024
_MAX_INPUT_LINE = 4096


@contextlib.contextmanager
def listening() -> Iterator[None]:
    path = home() / SOCKET_NAME
    secret_in(home() / KEY_NAME)
    path.unlink(missing_ok=True)
    with contextlib.chdir(home()):
        server = _Server(SOCKET_NAME, _Handler)
    path.chmod(0o600)
    threading.Thread(target=server.serve_forever, args=[3600], name="cli-socket", daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024


class _Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        line = self.rfile.readline(_MAX_REQUEST_BYTES)
        if not line:
            committed.send(sender=None)
            return
        try:
            with contextlib.suppress(ConnectionError):
                self.send({"exit": self.answer(json.loads(line))})
        finally:
            connection.close()

    def answer(self, request: dict[str, Any]) -> int:
        terminal = Terminal(OWNER, self.send, self.read_line, Path(request["cwd"]), request["board"])
        try:
            if (
                not hmac.compare_digest(request["key"], secret_in(home() / KEY_NAME))
                or request["argv"][0] not in SERVED
            ):
                raise ForbiddenError("This is not a command for the server, with the key of its data folder.")
            refuse_runs(caller := _peer_pid(self.connection))
            refuse_runs_of_any_worker(caller)
            status = route(request["argv"], terminal)
            if alert := health.current_alert():
                terminal.warn(alert.text)
            return status
        except (RefusalError, StorageError) as error:
            terminal.warn(str(error))
            return 1

    def send(self, frame: dict[str, Any]) -> None:
        self.wfile.write(json.dumps(frame).encode() + b"\n")

    def read_line(self) -> str:
        self.send({"read": _MAX_INPUT_LINE})
        return str(json.loads(self.rfile.readline(_MAX_REQUEST_BYTES) or '""'))


def _peer_pid(peer: socket.socket) -> int:
    if sys.platform == "darwin":
        sol_local, local_peerpid = 0, 2
        return peer.getsockopt(sol_local, local_peerpid)
    return int(struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
