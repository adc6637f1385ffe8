"""Indexing a large import for search in the background, a slice at a time.

On SQLite the index's triggers would take most of the time for which the import holds the write lock.
"""

import contextlib
import time
from collections.abc import Iterator

from django.db import connection

from kanban.jobs import enqueue
from kanban.search.sources import SOURCES, Source
from kanban.transaction import write

LARGE = 10_000  # Rows of one table.
_SLICE = 1000
_REST_SECONDS = 0.05  # In which other writers get their turn.


@contextlib.contextmanager
def put_off() -> Iterator[None]:
    """Under the write lock. Rows added in the block are left to a job, which calls `catch_up`."""
    triggers = [trigger for source in SOURCES if (trigger := _trigger(source))]
    with connection.cursor() as cursor:
        for name, _ in triggers:
            cursor.execute(f"DROP TRIGGER {name}")
        yield
        for _, statement in triggers:
            cursor.execute(statement)
    enqueue("index_imported")


def catch_up() -> None:
    """Runs each trigger's own body for the rows that have no entry."""
    for source in SOURCES:
        if not (trigger := _trigger(source)):
            continue
        body, table = trigger[1].partition(" BEGIN ")[2], source.table
        with connection.cursor() as cursor:
            cursor.execute("DROP VIEW IF EXISTS temp.unindexed")
            cursor.execute(f"CREATE TEMP VIEW unindexed AS SELECT * FROM {table}")
            cursor.execute(f"CREATE TEMP TRIGGER index_it INSTEAD OF INSERT ON unindexed BEGIN {body}")
            entry = f"SELECT 1 FROM search_entry WHERE source = '{source.name}' AND source_id = CAST(row.id AS TEXT)"
            missing = f"FROM {table} AS row WHERE NOT EXISTS ({entry})"
            numbers = [number for (number,) in cursor.execute(f"SELECT rowid {missing} ORDER BY rowid")]
            for start in range(0, len(numbers), _SLICE):
                bounds = [numbers[start], numbers[start : start + _SLICE][-1]]
                with write(quietly=True):
                    cursor.execute(f"INSERT INTO unindexed SELECT * {missing} AND rowid BETWEEN %s AND %s", bounds)
                time.sleep(_REST_SECONDS)
            cursor.execute("DROP VIEW temp.unindexed")


def _trigger(source: Source) -> tuple[str, str] | None:
    """The name and the statement of the one that indexes a new row."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, sql FROM sqlite_master WHERE name GLOB %s", [f"search_*_{source.name}_added"])
        return cursor.fetchone()  # type: ignore[no-any-return]
