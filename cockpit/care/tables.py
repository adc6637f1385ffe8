"""Copying every table from SQLite into PostgreSQL, and proving that both then hold the same."""

import hashlib
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from django.apps import apps
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, JSONField, Model

from kanban.errors import RefusalError
from kanban.importers.sequences import skip_ids_to

Fingerprint = tuple[int, int]  # The number of rows, and the sum of their checksums.

_MADE_AFRESH = re.compile("search_.*|django_migrations")
_ESCAPED_NUL = re.compile(r"(?<!\\)(\\\\)*\\u0000")


def models() -> list[type[Model]]:
    return [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]


def foreign_tables() -> list[str]:
    """Those that the cockpit did not make."""
    ours = {model._meta.db_table for model in models()}
    return [name for name in connection.introspection.table_names() if not (name in ours or _MADE_AFRESH.match(name))]


def fingerprints() -> dict[str, Fingerprint]:
    """Of the values as the product reads them, which is not the way that they are copied."""
    found = {}
    for model in models():
        count = total = 0
        for row in model._base_manager.order_by().values_list().iterator(500):
            count, total = count + 1, total + int.from_bytes(hashlib.sha256(ascii(_plain(row)).encode()).digest())
        found[model._meta.db_table] = (count, total)
    return found


def copy_from(source: BaseDatabaseWrapper) -> None:
    """In place of all rows. The caller has a transaction."""
    quote = connection.ops.quote_name
    with connection.cursor() as cursor, source.cursor() as reading:
        connection.check_constraints()  # A table with checks pending cannot be emptied or altered.
        cursor.execute(f"TRUNCATE {', '.join(quote(model._meta.db_table) for model in models())}")
        # Not the highest id that is left: a deleted run's folder or event's cursor may still be about.
        last_ids = dict(reading.execute("SELECT name, seq FROM sqlite_sequence").fetchall())
        for model in models():
            table, fields = model._meta.db_table, model._meta.concrete_fields
            columns = ", ".join(quote(str(field.column)) for field in fields)
            reading.execute(f"SELECT {columns} FROM {quote(table)}")
            with connection.wrap_database_errors, cursor.copy(f"COPY {quote(table)} ({columns}) FROM STDIN") as copy:
                for row in reading:
                    for field, fault in _faults(fields, row):
                        raise RefusalError(
                            f"PostgreSQL cannot store {table}.{field.column} of the row "
                            f"{row[fields.index(model._meta.pk)]}, which {fault}. Change it, and try again."
                        )
                    copy.write_row(row)
            if model._meta.auto_field:
                skip_ids_to(model, last_ids.get(table, 0))
        connection.check_constraints()


def _faults(fields: "tuple[Field[Any, Any], ...]", row: tuple[Any, ...]) -> "Iterator[tuple[Field[Any, Any], str]]":
    """What SQLite lets pass."""
    for field, value in zip(fields, row, strict=True):
        if not isinstance(value, str):
            continue
        if "\0" in value or (isinstance(field, JSONField) and "\\u0000" in value and _ESCAPED_NUL.search(value)):
            yield field, "has a NUL character"
        elif field.get_internal_type() != "TextField" and len(value) > (field.max_length or len(value)):
            yield field, f"is longer than {field.max_length} characters"


def _plain(value: Any) -> Any:
    """PostgreSQL orders a JSON object's keys, and spells numbers in its own way."""
    match value:
        case str() | bool() | None:
            return value
        case dict():
            return {key: _plain(value[key]) for key in sorted(value)}
        case list() | tuple():
            return [_plain(each) for each in value]
        case int() | float() | Decimal():
            return Decimal(str(value)).as_integer_ratio()
        case bytes() | memoryview():
            return hashlib.sha256(value).digest()
    return str(value)
