import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, cast

from daphne.server import Server, twisted_loop
from django.conf import settings
from django.db import connection

from cockpit import __version__
from cockpit.care import database
from cockpit.care.folder_lock import holding_data_folder
from cockpit.care.schema import ensure_current
from cockpit.cli.terminal import Terminal
from cockpit.server import cli_socket, joining
from cockpit.server.pool import pooled_connections
from cockpit.server.preparing import (
    allow_many_open_files,
    refresh_hermes_plugins,
    settle_team_install,
    share_one_heap,
    start_collecting,
)
from cockpit.server.worker import DispatchWorker
from cockpit.sqlite.base import keep_connections
from cockpit.tenant import instance
from kanban.actor import OWNER
from kanban.dispatch import health
from kanban.dispatch.dispatcher import Dispatcher
from kanban.errors import RefusalError
from kanban.flow.execute import execute
from kanban.flow.people import LinkUser
from kanban.folders import address_file, home, public_url

logger = logging.getLogger(__name__)

_WAIT_FOR_CHECK_SECONDS = 0.25

Loop = Callable[[], Coroutine[Any, Any, None]]


def serve(host: str, port: int, terminal: Terminal, *, dispatch: bool, link: bool) -> None:
    # Until Twisted takes the signals over. Each step of starting can be cut short and repeated.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.suppress(KeyboardInterrupt), holding_data_folder():
        listener = _listen(host, port)
        if settings.COCKPIT_CLUSTER:
            joining.join_as_web(terminal.warn)
        else:
            ensure_current(terminal.warn)
            joining.refuse_lone_server()
        check = threading.Thread(target=_check_database, name="database-check", daemon=True)
        check.start()
        settle_team_install(terminal)
        refresh_hermes_plugins(terminal)
        url = _own_url(listener)
        _remember(url)
        keep_connections()

        server = _server(host)

        # A small database has been read by now. A large one is not waited for, and raises the alert when it is known.
        check.join(_WAIT_FOR_CHECK_SECONDS)
        if health.current_alert() is health.CORRUPT:
            raise health.DamagedDatabaseError
        worker = DispatchWorker(_dispatcher(url)) if dispatch else None
        greeting = [f"Hermes Cockpit is at {public_url()}/ with its data in {home()}"]
        if link:
            greeting.append(f"Sign in with this link, which works once: {execute(LinkUser(), OWNER).text}")
        else:
            greeting.append("`cockpit user link` prints a link that signs you in.")

        with _in_the_cluster(joining.keep_watch) as loops:
            with listener, cli_socket.listening():
                loops += [worker.run] if worker else []
                _run(server, listener, lambda: terminal.say("\n".join(greeting)), *loops)
            if worker:
                worker.stop()
        connection.close()


def serve_tenants(host: str, port: int, terminal: Terminal) -> None:
    """A Tenant Instance. It runs beside the main server, so it takes neither the folder's lock nor its address."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.suppress(KeyboardInterrupt), _listen(host, port) as listener:
        instance.prepare(terminal.warn)
        address = settings.COCKPIT_URL.rstrip("/") or _own_url(listener)
        if settings.COCKPIT_CLUSTER:
            joining.join_as_tenant_instance()
        with _in_the_cluster() as loops:
            _run(_server(host), listener, lambda: terminal.say(f"The Tenant Instance is at {address}/"), *loops)


def _dispatcher(url: str) -> Dispatcher:
    if not settings.COCKPIT_CLUSTER:
        return Dispatcher(url)
    from kanban.machines.worker import Offer, WorkerDispatcher

    return WorkerDispatcher(url, Offer(__version__, joining.installed_engines(), labels=[]))


@contextlib.contextmanager
def _in_the_cluster(*loops: Loop) -> Iterator[list[Loop]]:
    """The loops that one of several processes runs. On one machine there are none."""
    if not settings.COCKPIT_CLUSTER:
        yield []
        return
    from cockpit.server.broadcast import relay_commits

    with pooled_connections():
        yield [relay_commits, *loops]


def _server(host: str) -> Server:
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, f"[{host}]" if ":" in host else host]
    allow_many_open_files()
    share_one_heap()

    from cockpit.asgi import application

    # Daphne insists on an endpoint, but it cannot take over an IPv6 socket, or say clearly that a port is taken.
    server = Server(application, endpoints=["adopted"], verbosity=0, server_name="cockpit")
    server.endpoints = []
    return server


def _run(server: Server, listener: socket.socket, greet: Callable[[], None], *loops: Loop) -> None:
    from cockpit.live.follower import follow_events

    tasks: list[asyncio.Task[None]] = []

    def ready() -> None:
        from twisted.internet import reactor

        from cockpit.api.bodies import LimitedFactory

        server.http_factory = LimitedFactory(server)
        cast(Any, reactor).adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
        tasks.extend(twisted_loop.create_task(loop()) for loop in (follow_events, *loops))
        greet()

    server.ready_callable = ready
    start_collecting()
    server.run()


def _check_database() -> None:
    try:
        if not database.is_sound():
            health.raise_alert(health.CORRUPT)
    except Exception as error:
        if not health.note_storage_fault(error):
            logger.exception("The database could not be checked.")
    finally:
        connection.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise RefusalError(f"Cannot listen on {host} port {port}: {cause}. Choose another --host or --port.") from None
    listener.setblocking(False)
    # A response is written in parts, and without this the second waits for the client's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _own_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _remember(url: str) -> None:
    if not address_file().exists() or address_file().read_text() != url:
        address_file().write_text(url)
