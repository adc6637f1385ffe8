"""Copying and replacing the database, on either engine.

SQLite's live file and its side files are opened only through SQLite: closing one elsewhere would drop its locks.
"""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

from django.db import connection

from kanban.dispatch import health
from kanban.errors import RefusalError
from kanban.models.machine import Cluster


def copy_to(file: Path) -> None:
    """One consistent moment of the database. Writers are not held up."""
    if connection.vendor == "postgresql":
        _run_client("pg_dump", "--format=custom", "--compress=0", "--schema=public", f"--file={file}", _dbname())
        return
    connection.ensure_connection()
    if first_flaw(file, fill_from=connection.connection):
        health.raise_alert(health.CORRUPT)
        raise health.DamagedDatabaseError


def check_copy(file: Path) -> None:
    if not file.is_file() or file.is_symlink():
        raise RefusalError("The backup holds no database. Nothing was changed. Use another backup.")
    if connection.vendor == "postgresql":
        _run_client("pg_restore", "--list", str(file))
    elif flaw := first_flaw(file):
        raise RefusalError(f"The database in the backup is damaged: {flaw}. Nothing was changed. Use another backup.")


def is_of_a_cluster() -> bool:
    """Even to a command that was not given REDIS_URL, as from cron."""
    if connection.vendor != "postgresql" or Cluster._meta.db_table not in connection.introspection.table_names():
        return False
    return Cluster.objects.exists()


def is_sound() -> bool:
    """Reads the whole database. PostgreSQL is left to its own checks."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        return bool(cursor.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))


def replace_with(file: Path, aside: Path) -> str:
    """Returns where the present database went, if that is not into `aside`."""
    if connection.vendor == "postgresql":
        return _replace_schema(file, "set_aside_" + aside.name.replace("-", "_").lower())
    connection.close()
    live = Path(connection.settings_dict["NAME"])
    # A log that was left behind would be played into the restored file.
    for part in (live.with_name(live.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")):
        if part.exists():
            part.rename(aside / part.name)
    file.rename(live)
    return ""


def first_flaw(file: Path, fill_from: sqlite3.Connection | None = None) -> str:
    try:
        with contextlib.closing(sqlite3.connect(file)) as copy:
            if fill_from:
                fill_from.backup(copy)
            verdict = str(copy.execute("PRAGMA integrity_check(1)").fetchone()[0])
    except sqlite3.OperationalError:  # The disk's fault, not the file's.
        raise
    except sqlite3.DatabaseError as error:
        return str(error)
    return "" if verdict == "ok" else verdict


def _replace_schema(file: Path, aside: str) -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'public'")
        if present := cursor.fetchone():
            cursor.execute(f"ALTER SCHEMA public RENAME TO {aside}")
        try:
            _run_client("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", _dbname(), str(file))
        except RefusalError:
            if present:
                cursor.execute(f"ALTER SCHEMA {aside} RENAME TO public")
            raise
    connection.close()
    return f"the schema {aside}" if present else ""


def _dbname() -> str:
    """Everything but the password, which other users could read in a command line."""
    from psycopg.conninfo import make_conninfo

    known = ("dbname", "user", "host", "port", "service", "passfile", "sslmode", "sslrootcert", "sslcert", "sslkey")
    given = connection.get_connection_params()
    return "--dbname=" + make_conninfo("", **{name: given[name] for name in known if name in given})


def _run_client(program: str, *arguments: str) -> None:
    if not shutil.which(program):
        raise RefusalError(f"A backup of PostgreSQL needs {program}. Install PostgreSQL's client programs.")
    password = connection.settings_dict["PASSWORD"]
    environment = os.environ | ({"PGPASSWORD": password} if password else {})
    done = subprocess.run([program, "--no-password", *arguments], env=environment, capture_output=True)
    if done.returncode:
        raise RefusalError(f"{program} failed: {done.stderr.decode(errors='replace').strip()}")
