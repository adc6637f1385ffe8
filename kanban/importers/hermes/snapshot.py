"""A private copy of one of Hermes's databases, as it was at one moment.

SQLite never opens the original: even a reader makes or changes the files beside it.
"""

import contextlib
import shutil
import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kanban.errors import RefusalError
from kanban.models import Status

_PATIENCE_SECONDS = 60
_SIDE_FILES = ("-wal", "-journal")
_HIGHEST_ID = 10**12
_STATUSES = set(Status.values) - {Status.WITH_HUMAN}
_VERSIONS = "This cockpit reads Hermes 0.13 to 0.19."

# As in 0.13. Hermes stores no version, and has only ever added columns.
_REQUIRED = {
    "tasks": "id title body assignee status priority created_by created_at started_at completed_at workspace_kind "
    "workspace_path tenant result idempotency_key last_failure_error max_runtime_seconds skills max_retries",
    "task_links": "parent_id child_id",
    "task_comments": "id task_id author body created_at",
    "task_events": "id task_id run_id kind payload created_at",
    "task_runs": "id task_id profile status last_heartbeat_at started_at ended_at outcome summary metadata error",
}
_ATTACHMENTS = "id task_id filename stored_path content_type size uploaded_by created_at"
HISTORY_TABLES = ("task_comments", "task_events", "task_runs", "task_attachments")
KNOWN_TABLES = {*_REQUIRED, *HISTORY_TABLES, "kanban_notify_subs"}


@contextlib.contextmanager
def snapshot(original: Path, drafts: Path) -> Iterator[sqlite3.Connection]:
    """It has passed its checks, and has an attachments table whatever its version."""
    copy = drafts / "source.sqlite3"
    _copy_at_one_moment(original, copy)
    with contextlib.closing(sqlite3.connect(copy)) as database:
        # Bytes that are not UTF-8 get through, to be reported where they are met.
        database.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
        _check_whole(database, original, copy)
        _check_version(database, original)
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-24000")
        database.execute(f"CREATE TABLE IF NOT EXISTS task_attachments ({_ATTACHMENTS.replace(' ', ', ')})")
        for table in HISTORY_TABLES:
            indexes = f"pragma_index_list('{table}') AS i, pragma_index_info(i.name) AS c"
            if not database.execute(f"SELECT 1 FROM {indexes} WHERE c.seqno = 0 AND c.name = 'task_id'").fetchone():
                database.execute(f"CREATE INDEX cockpit_{table} ON {table} (task_id)")
        yield database
    copy.unlink()


def _copy_at_one_moment(original: Path, copy: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        before = _generation(original)
        shutil.copyfile(original, copy)
        for suffix in _SIDE_FILES:
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{original}{suffix}", f"{copy}{suffix}")
        if _generation(original) == before:
            return
        time.sleep(0.05)
    raise RefusalError(f"{original} changes too fast to be copied. Stop Hermes's gateway, and try again.")


def _generation(database: Path) -> object:
    """While this stays the same, a copy of the database followed by a copy of its log is consistent.

    A log only grows until it starts again under a new header, and it holds every page that a checkpoint may be writing
    to the database meanwhile. With no log, the database itself must stand still.
    """
    with contextlib.suppress(FileNotFoundError), Path(f"{database}-wal").open("rb") as log:
        if header := log.read(32):
            return header
    status = database.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _check_whole(database: sqlite3.Connection, original: Path, copy: Path) -> None:
    advice = "Copy it again from Hermes, with its -wal file if it has one."
    size, has_log = copy.stat().st_size, Path(f"{copy}-wal").exists()
    if not size:
        raise RefusalError(f"{original} is empty. {advice}")
    try:
        verdict = database.execute("PRAGMA quick_check(1)").fetchone()[0]
        if not has_log and size % database.execute("PRAGMA page_size").fetchone()[0]:
            verdict = "it ends in the middle of a page"
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise RefusalError(f"{original} is not a SQLite database. {advice}") from None
        verdict = str(error)
    if verdict != "ok":
        raise RefusalError(f"{original} is cut short or damaged ({verdict.splitlines()[-1]}). {advice}")


def _check_version(database: sqlite3.Connection, original: Path) -> None:
    def columns(table: str) -> set[str]:
        return {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])}

    unknown = f"{original} is from an unknown version of Hermes:"
    if not columns("tasks"):
        raise RefusalError(f"{original} is not a Hermes kanban: it has no table of tasks.")
    if version := database.execute("PRAGMA user_version").fetchone()[0]:
        raise RefusalError(f"{unknown} its schema has the number {version}. {_VERSIONS}")
    required = _REQUIRED | ({"task_attachments": _ATTACHMENTS} if columns("task_attachments") else {})
    for table, names in required.items():
        if missing := sorted(set(names.split()) - columns(table)):
            lacks = f"{table} has no {', '.join(missing)}" if columns(table) else f"it has no table {table}"
            raise RefusalError(f"{unknown} {lacks}. {_VERSIONS} `hermes kanban init` brings an older one up to date.")
        odd = f"SELECT id FROM {table} WHERE id NOT BETWEEN 1 AND {_HIGHEST_ID} OR typeof(id) != 'integer'"
        if table in HISTORY_TABLES and (row := database.execute(odd).fetchone()):
            raise RefusalError(f"{unknown} a row of {table} has the id {row[0]!r}. {_VERSIONS}")
    for status, card_id in database.execute("SELECT status, min(id) FROM tasks GROUP BY status"):
        if status not in _STATUSES:
            raise RefusalError(f"{unknown} card {card_id} has the status {str(status)[:70]!r}. {_VERSIONS}")
