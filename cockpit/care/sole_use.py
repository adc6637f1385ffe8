"""Having the data to oneself, for a change of schema, a restore or a move."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil
from django.db import OperationalError, connection, connections

from kanban.dispatch.processes import is_in_a_run
from kanban.errors import RefusalError
from kanban.folders import home

_SCHEMA_LOCK = 0x73636865
# Those with no user are PostgreSQL's own, such as a vacuum.
_OTHERS = """SELECT coalesce(host(client_addr), 'a local or hidden address'), count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND usename IS NOT NULL AND pid NOT IN (pg_backend_pid(), %s) GROUP BY 1"""


@contextlib.contextmanager
def schema_lock() -> Iterator[int]:
    """On a PostgreSQL connection of its own, which no step of a migration or a backup can close. Yields its id."""
    with contextlib.closing(connections.create_connection("default")) as holder:
        try:
            cursor = holder.cursor()
            cursor.execute("SELECT pg_backend_pid(), pg_advisory_lock(%s)", [_SCHEMA_LOCK])
        except OperationalError as error:
            raise RefusalError(f"The database cannot be opened. Check DATABASE_URL.\n{error}") from None
        yield cursor.fetchone()[0]


@contextlib.contextmanager
def only_connection() -> Iterator[None]:
    """Refuses while anything else has the database open. On PostgreSQL, a process that starts meanwhile waits."""
    if connection.vendor == "sqlite":
        connection.close()
        with contextlib.suppress(FileNotFoundError), only_opener(Path(connection.settings_dict["NAME"])):
            pass
        yield
        return
    with schema_lock() as holder:
        # The session of a process that has just stopped lasts a moment longer.
        for _ in range(40):
            with connection.cursor() as cursor:
                cursor.execute(_OTHERS, [holder])
                if not (others := cursor.fetchall()):
                    break
            time.sleep(0.05)
        else:
            raise RefusalError(
                f"The database has other connections: {', '.join(f'{count} from {host}' for host, count in others)}. "
                "Stop every web process, worker, Tenant Instance and other client of it. Nothing was changed."
            )
        yield


@contextlib.contextmanager
def only_opener(file: Path) -> Iterator[IO[bytes]]:
    """A SQLite file, to which this process must have no connection. Each connection holds a shared lock on it."""
    with file.open("r+b") as opened:
        try:
            fcntl.lockf(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise RefusalError(
                f"Another process, such as a Tenant Instance, has {file} open. Stop it. Nothing was changed."
            ) from None
        yield opened


def refuse_live_runs() -> None:
    """Asks the processes, as the database may be past reading."""
    pids = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if is_in_a_run(process.pid) and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                pids.append(str(process.pid))
    if pids:
        raise RefusalError(
            f"Live runs are still working in {home()}. Wait for them, or end them with `kill {' '.join(pids)}`. "
            "Their files stay as they are."
        )
