"""Rows wait in a scratch database while an import reads and checks its source, which holds no lock.

Storing them is then one bulk copy in one transaction: the write lock is held only for that, and a kill at any moment
leaves all of the import or none of it.
"""

import contextlib
import fcntl
import json
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DataError, IntegrityError, connection, models

from kanban.errors import RefusalError
from kanban.folders import home
from kanban.importers import indexing
from kanban.importers.files import Files, remove_unclaimed
from kanban.importers.report import Report
from kanban.importers.sequences import last_id, skip_ids_to
from kanban.models import Card, Event
from kanban.storage import moving
from kanban.transaction import write
from kanban.workspaces.removal import remove_tree

_BATCH_ROWS = 200
_CACHE_KIB = 64 * 1024


def staged(field: "models.Field[Any, Any]", value: Any) -> Any:
    """A value as the stage holds it, which both SQLite and PostgreSQL's COPY take as it is."""
    if value is None:
        return None
    if isinstance(field, models.JSONField):
        return json.dumps(value, allow_nan=False)
    if isinstance(value, datetime):
        return str(value.astimezone(UTC).replace(tzinfo=None))
    return value if isinstance(value, str | int | float | bytes) else str(value)


class Table:
    """New rows of one model. A field that is not among the columns gets its default."""

    def __init__(self, scratch: sqlite3.Connection, model: type[models.Model], columns: Sequence[str]) -> None:
        self.model, self.columns, self.count = model, tuple(columns), 0
        self.is_numbered = isinstance(model._meta.pk, models.AutoField) and "id" in columns
        self._scratch, self._name = scratch, f"new_{model._meta.db_table}"
        self._rows: list[Sequence[Any]] = []
        declared = (f'"{name}"' + " INTEGER PRIMARY KEY" * (self.is_numbered and name == "id") for name in columns)
        scratch.execute(f"CREATE TABLE {self._name} ({', '.join(declared)})")

    def add(self, *values: Any) -> None:
        self._rows.append(values)
        self.count += 1
        if len(self._rows) >= _BATCH_ROWS:
            self.flush()

    def flush(self) -> None:
        self._scratch.executemany(f"INSERT INTO {self._name} VALUES ({','.join('?' * len(self.columns))})", self._rows)
        self._rows.clear()

    def store(self, events_after: int) -> None:
        """Events are numbered only now, so that their ids stay in commit order."""
        names, sources, defaults = [], [], []
        for field in self.model._meta.concrete_fields:
            if field.attname in self.columns:
                sources.append(f'"{field.attname}"' + f" + {events_after}" * _names_an_event(field))
            elif isinstance(field, models.AutoField):
                continue
            else:
                sources.append("?")
                defaults.append(staged(field, field.get_default()))
            names.append(f'"{field.column}"')
        target = f"{self.model._meta.db_table} ({', '.join(names)})"
        select = f"SELECT {', '.join(sources)} FROM {self._name} ORDER BY rowid"
        with connection.wrap_database_errors:
            if connection.vendor == "sqlite":
                connection.connection.execute(f"INSERT INTO {target} {select}", defaults)
                return
            with connection.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in self._scratch.execute(select, defaults):
                    copy.write_row(row)
        if self.is_numbered:
            skip_ids_to(self.model, self.model._default_manager.aggregate(top=models.Max("id"))["top"])


def _names_an_event(field: "models.Field[Any, Any]") -> bool:
    return field.related_model is Event or (field.model, field.name) in ((Event, "id"), (Card, "version"))


class Stage:
    def __init__(self, folder: Path, *, dry_run: bool) -> None:
        self.folder, self.dry_run = folder, dry_run
        self.files = Files(folder, dry_run=dry_run)
        self._path = folder / "rows.sqlite3"
        self._tables: list[Table] = []
        self.scratch = sqlite3.connect(self._path)
        self.scratch.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-16000")

    def table(self, model: type[models.Model], columns: Sequence[str]) -> Table:
        self._tables.append(Table(self.scratch, model, columns))
        return self._tables[-1]

    def flush(self) -> None:
        for table in self._tables:
            table.flush()
        self.scratch.commit()

    @contextlib.contextmanager
    def storing(self, report: Report, advice: str) -> Iterator[None]:
        """The transaction, in which `store` is called. `advice` is for rows that the database refuses."""
        self.flush()
        report.step("Storing it all, in one transaction.")
        try:
            with self._attached(), write():
                yield
        except (IntegrityError, DataError) as error:
            raise RefusalError(f"The database refused a row ({str(error).splitlines()[0]}). {advice}") from None
        if self._is_large:
            report.step("Search finds these cards once the server has indexed them, which it does in the background.")

    def store(self) -> None:
        events_after = last_id(Event)
        with indexing.put_off() if self._is_large else contextlib.nullcontext():
            for table in self._tables:
                if table.count:
                    table.store(events_after)

    @property
    def _is_large(self) -> bool:
        return connection.vendor == "sqlite" and any(table.count > indexing.LARGE for table in self._tables)

    @contextlib.contextmanager
    def _attached(self) -> Iterator[None]:
        if connection.vendor != "sqlite":
            yield
            return
        with connection.cursor() as cursor:
            usual = cursor.execute("PRAGMA cache_size").fetchone()[0]
            cursor.execute("ATTACH %s AS stage", [str(self._path)])
            cursor.execute(f"PRAGMA cache_size=-{_CACHE_KIB}")
            try:
                yield
            finally:
                cursor.execute("DETACH stage")
                cursor.execute(f"PRAGMA cache_size={usual}")
        # A running server keeps the log open, and would leave it at the size of the whole import.
        with connection.cursor() as cursor:
            patience = cursor.execute("PRAGMA busy_timeout").fetchone()[0]
            cursor.execute("PRAGMA busy_timeout=500")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            cursor.execute(f"PRAGMA busy_timeout={patience}")


@contextlib.contextmanager
def staging(*, dry_run: bool) -> Iterator[Stage]:
    """One import at a time has the stage. It first clears up after one that was killed."""
    folder = home() / ".import"
    with (home() / "import.lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RefusalError("Another import is at work on this data folder. Wait for it to end.") from None
        _clear(folder)
        folder.mkdir()
        stage = Stage(folder, dry_run=dry_run)
        try:
            yield stage
            if settings.COCKPIT_CLUSTER and not dry_run:
                moving.copy_files()
        finally:
            stage.scratch.close()
            _clear(folder)


def _clear(folder: Path) -> None:
    if folder.exists():
        remove_unclaimed(folder)
        remove_tree(folder)
