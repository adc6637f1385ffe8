"""The counters that number a table's rows. Use them under the write lock."""

from django.db import connection
from django.db.models import Model


def last_id(model: type[Model]) -> int:
    """The highest id that was ever given out."""
    query = "SELECT max(seq) FROM sqlite_sequence WHERE name = %s"
    if connection.vendor == "postgresql":
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))"
    with connection.cursor() as cursor:
        cursor.execute(query, [model._meta.db_table])
        return int(cursor.fetchone()[0] or 0)


def skip_ids_to(model: type[Model], highest: int) -> None:
    """No new row is given an id up to this one."""
    if highest <= last_id(model):
        return
    with connection.cursor() as cursor:
        table = model._meta.db_table
        if connection.vendor == "postgresql":
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, highest])
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, highest])
