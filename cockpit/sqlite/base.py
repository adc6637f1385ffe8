"""Each request and run has a new thread, which would open the database, parse its schema and fill a cold cache."""

import sqlite3
from typing import Any

from django.db.backends.sqlite3 import base

_MAX_IDLE = 6
_idle: list[sqlite3.Connection] | None = None


def keep_connections() -> None:
    """For the server, whose database file stays the same for as long as it runs."""
    global _idle
    _idle = []


class _Cursor(base.SQLiteCursorWrapper):
    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        """Django's search for placeholders takes as long as SQLite takes to answer a prepared query."""
        if param_names is None and "%%" not in query:
            return query.replace("%s", "?")
        return super().convert_query(query, param_names=param_names)


class DatabaseWrapper(base.DatabaseWrapper):
    def create_cursor(self, name: Any = None) -> Any:
        return self.connection.cursor(factory=_Cursor)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        try:
            return (_idle or []).pop()
        except IndexError:
            return super().get_new_connection(conn_params)

    def _close(self) -> None:
        sound = self.connection is not None and not (self.errors_occurred or self.connection.in_transaction)
        if sound and _idle is not None and len(_idle) < _MAX_IDLE:
            _idle.append(self.connection)
        else:
            super()._close()  # type: ignore[misc]
