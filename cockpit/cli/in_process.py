"""Running a command in the caller's own process."""

import atexit
import contextlib
import gc
import logging
import os
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connections

from cockpit import client

# These look after the database's schema themselves, or must work without a sound database.
_WITHOUT_SCHEMA = ("serve", "worker", "backup", "doctor", "restore", "move", "help", "-h", "--help")
_IN_TENANT_MODE = ("serve", "help", "-h", "--help")


def run_here(argv: list[str]) -> int:
    os.environ["DJANGO_SETTINGS_MODULE"] = "cockpit.settings"
    # Loading makes little garbage, and walking what it made, then and at the exit, took a quarter of a command's time.
    gc.disable()
    atexit.register(gc.freeze)
    try:
        django.setup()
    except (ImproperlyConfigured, OSError) as error:
        print(f"The cockpit cannot start: {error}", file=sys.stderr)
        return 1

    from cockpit.care.schema import ensure_current
    from cockpit.cli.router import StorageError, route
    from cockpit.cli.terminal import Terminal
    from kanban.actor import OWNER, refuse_runs
    from kanban.dispatch import health
    from kanban.errors import RefusalError
    from kanban.folders import home
    from kanban.transaction import committed

    terminal = Terminal(
        OWNER,
        client.show,
        sys.stdin.readline,
        Path.cwd(),
        os.environ.get("HERMES_KANBAN_BOARD", ""),
        interactive=sys.stdin.isatty(),
    )
    serving = argv[:1] in (["serve"], ["worker"])
    # A command says what is wrong in its answer, and would otherwise say it twice.
    logging.getLogger(health.__name__).disabled = not serving
    try:
        refuse_runs(os.getpid())
        if settings.COCKPIT_MODE == "tenant" and argv and argv[0] not in _IN_TENANT_MODE:
            raise RefusalError("With COCKPIT_MODE=tenant, the only command is `cockpit serve`. Unset it for others.")
        if argv and argv[0] not in _WITHOUT_SCHEMA:
            if settings.COCKPIT_CLUSTER:
                from cockpit.server.joining import open_database
                from kanban.machines.authority import refuse_runs_of_any_worker

                open_database(terminal.warn, may_upgrade=False)
                refuse_runs_of_any_worker(os.getpid())
            else:
                ensure_current(terminal.warn, may_migrate=not client.server_holds_lock())
        if not serving:
            gc.freeze()
            gc.enable()
            committed.connect(_nudge_server)
        return route(argv, terminal)
    except RefusalError as error:
        terminal.warn(str(error))
    except StorageError as error:
        terminal.warn("The server did not start." if serving else str(error))
    except BrokenPipeError:
        raise
    except (DatabaseError, OSError) as error:
        terminal.warn(str(StorageError.behind(error) or f"Cannot use the data in {home()}: {error}"))
    finally:
        connections.close_all()
    return 1


def _nudge_server(**_: object) -> None:
    """A connection that says nothing makes the server look at the database."""
    with contextlib.suppress(OSError):
        if connection := client.connect():
            connection.close()
        elif settings.COCKPIT_CLUSTER:
            from cockpit.server.broadcast import announce_once

            announce_once()
