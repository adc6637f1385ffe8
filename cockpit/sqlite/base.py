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


class DatabaseWrapper(base.DatabaseWrapper):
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
