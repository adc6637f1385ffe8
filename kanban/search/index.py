"""Installing the index. It is no migration: a later one that remakes a table would drop that table's triggers."""

import hashlib
from types import ModuleType
from typing import Any

from django.db import connection, transaction

from kanban.search import postgresql, sqlite
from kanban.search.sources import SOURCES

_TRIGGERS_PER_SOURCE = 3


def dialect() -> ModuleType:
    return postgresql if connection.vendor == "postgresql" else sqlite


def install(**_: Any) -> None:
    """Builds it afresh unless every trigger is in place, and is the one that this code would make."""
    edition = hashlib.sha256("".join(dialect().schema("")).encode()).hexdigest()[:8]
    if sum(edition in name for name in _triggers()) == _TRIGGERS_PER_SOURCE * len(SOURCES):
        return
    if not {source.table for source in SOURCES} <= set(connection.introspection.table_names()):
        return
    with transaction.atomic(), connection.cursor() as cursor:
        remove_triggers()
        for statement in dialect().schema(edition):
            cursor.execute(statement)


def before_migrating(plan: list[Any], **_: Any) -> None:
    """Neither database lets a column change while a trigger names it."""
    if any(migration.app_label == "kanban" for migration, _ in plan):
        remove_triggers()


def remove_triggers() -> None:
    with connection.cursor() as cursor:
        for name in _triggers():
            cursor.execute(dialect().drop_trigger(name))


def _triggers() -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(dialect().LIST_TRIGGERS)
        return [name for (name,) in cursor.fetchall()]
