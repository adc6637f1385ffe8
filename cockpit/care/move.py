"""Taking an installation from SQLite to PostgreSQL.

All is prepared in a copy of the SQLite file, and goes into PostgreSQL in one transaction, tables included. So wherever
the move is killed, that database is either empty or whole.
"""

import contextlib
import secrets
import shutil
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.loader import MigrationLoader

from cockpit import __version__
from cockpit.care import database, schema, tables
from cockpit.care.contents import MOVE_NOTE
from cockpit.care.folder_lock import holding_data_folder
from cockpit.care.sole_use import only_connection, only_opener, refuse_live_runs
from cockpit.sqlite.base import DatabaseWrapper
from kanban.errors import RefusalError
from kanban.folders import home, machine_id
from kanban.machines import fleet
from kanban.models import Machine, Run
from kanban.models.machine import Cluster
from kanban.search import index as search_index
from kanban.storage.moving import move_in

Tell = Callable[[str], None]

_STAGING = ".moving"


def move(file: Path, tell: Tell) -> dict[str, int] | None:
    """Returns each table's number of rows, or None if this very move had already been made."""
    with holding_data_folder():
        schema.refuse_half_restored()
        if _was_made():
            return None
        with only_connection(), schema.locked():
            _refuse_unfit_target()
            refuse_live_runs()
            with _retiring_sqlite() as receipt, _copy_of(file) as copy:
                with _as_default(copy):
                    _prepare(file, tell)
                    expected = tables.fingerprints()
                _fill(copy, expected, receipt)
    return {table: count for table, (count, _) in expected.items()}


def share_files(tell: Tell) -> int:
    """For one machine that is on PostgreSQL already, and is about to get workers."""
    with holding_data_folder(), only_connection():
        if not connection.introspection.table_names():
            raise RefusalError("The database is empty. Run `cockpit move` without --files-only.")
        schema.ensure_current(tell)
        if fleet.workers():
            raise RefusalError("Workers have used this database, so this folder's branches may be older than theirs.")
        refuse_live_runs()
        _refuse_unsettled_runs()
        return _share(tell)


def _was_made() -> bool:
    note = home() / MOVE_NOTE
    with connection.cursor() as cursor:
        cursor.execute("SELECT obj_description(to_regclass('django_migrations'), 'pg_class')")
        return note.exists() and cursor.fetchone()[0] == note.read_text()


def _refuse_unfit_target() -> None:
    name = connection.settings_dict["NAME"]
    if present := connection.introspection.table_names(include_views=True):
        raise RefusalError(
            f"The database {name} is not empty: it has the table {present[0]}. Make a new one with `createdb`, and "
            "start nothing on it before the move."
        )
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_encoding")
        if (encoding := cursor.fetchone()[0]) != "UTF8":
            raise RefusalError(f"The database {name} is in {encoding}. Make one with `createdb -E UTF8 -T template0`.")


@contextlib.contextmanager
def _retiring_sqlite() -> Iterator[str]:
    """From the start, or a server or a command that lacks DATABASE_URL would carry on with the old data."""
    note = home() / MOVE_NOTE
    was_in_use = not note.exists()
    if was_in_use or not note.read_text():
        note.write_text(f"Moved from SQLite: {secrets.token_hex(8)}")
    try:
        yield note.read_text()
    except (RefusalError, OSError):  # After any other, nobody knows whether the transaction was committed.
        if was_in_use:
            note.unlink()
        raise


@contextlib.contextmanager
def _copy_of(file: Path) -> Iterator[BaseDatabaseWrapper]:
    """SQLite never opens the original, as it would fold its log into it."""
    staging = home() / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(mode=0o700)
    try:
        with only_opener(file) as original, (staging / "database").open("wb") as copied:
            shutil.copyfileobj(original, copied)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{file}-wal", staging / "database-wal")
        if flaw := database.first_flaw(staging / "database"):
            raise RefusalError(f"{file} is damaged: {flaw}. Restore a backup first, with no DATABASE_URL.")
        config = connections.configure_settings({"default": settings.SQLITE | {"NAME": staging / "database"}})
        with contextlib.closing(DatabaseWrapper(config["default"])) as copy:
            copy.cursor().execute("PRAGMA synchronous=OFF")
            yield copy
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def _as_default(other: BaseDatabaseWrapper) -> Iterator[None]:
    usual, connections["default"] = connections["default"], other
    try:
        yield
    finally:
        connections["default"] = usual


def _prepare(file: Path, tell: Tell) -> None:
    loader = MigrationLoader(connection)
    if schema.is_empty(loader.applied_migrations):
        raise RefusalError(f"{file} is not the database of a cockpit.")
    if unknown := schema.unknown_among(loader.applied_migrations, loader):
        raise RefusalError(f"{file} is of a newer Hermes Cockpit, with the migration {unknown[-1]}. Install that one.")
    call_command("migrate", verbosity=0, skip_checks=True)
    _refuse_unsettled_runs()
    for table in tables.foreign_tables():
        tell(f"The table {table} is not the cockpit's, and stays in {file}.")
    if settings.COCKPIT_CLUSTER:
        _share(tell)


def _refuse_unsettled_runs() -> None:
    if count := Run.objects.filter(ended_at=None).count():
        raise RefusalError(
            f"Runs have not been settled: {count}. Start the server as it was, run `cockpit flow pause`, and stop it "
            "once nothing is running."
        )


def _share(tell: Tell) -> int:
    fields = {"name": socket.gethostname(), "max_runs": settings.COCKPIT_MAX_RUNS}
    Machine.objects.get_or_create(id=machine_id(), defaults=fields)
    Machine.objects.update(seen_at=None)
    # So that people stay signed in, on whichever machine the first web process starts.
    Cluster.objects.get_or_create(id=1, defaults={"signing_key": settings.SECRET_KEY, "version": __version__})
    return move_in(tell)


def _fill(copy: BaseDatabaseWrapper, expected: dict[str, tables.Fingerprint], receipt: str) -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        call_command("migrate", verbosity=0, skip_checks=True)
        search_index.remove_triggers()
        tables.copy_from(copy)
        search_index.install()
        for table, found in tables.fingerprints().items():
            if found != expected[table]:
                raise RefusalError(
                    f"The copy of {table} ({found[0]:,} rows) differs from the original ({expected[table][0]:,}), so "
                    "the move was undone. Go on with SQLite, and report this."
                )
        cursor.execute(f"COMMENT ON TABLE django_migrations IS {connection.schema_editor().quote_value(receipt)}")
        # Until its own first round, PostgreSQL would plan every query for empty tables.
        cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, [*expected, 'search_entry']))}")
