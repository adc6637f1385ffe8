"""Each run and each request has a thread, and PostgreSQL allows only a hundred connections by default."""

import contextlib
import threading
from collections.abc import Iterator

from django.conf import settings
from django.db import Error, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

_of_this_thread = threading.local()


@contextlib.contextmanager
def pooled_connections() -> Iterator[None]:
    connection.close()
    # It soon stops waiting for a database that is away, as its pauses double. The next caller makes it try again.
    pool = {"min_size": 2, "max_size": settings.COCKPIT_MAX_CONNECTIONS, "timeout": 10, "reconnect_timeout": 2}
    connection.settings_dict["OPTIONS"]["pool"] = pool
    connection.settings_dict["CONN_HEALTH_CHECKS"] = True
    connection_created.connect(_note_loan)
    try:
        yield
    finally:
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


class _Loan:
    """Ends with its thread. Daphne cancels a slow request whose client has left, and Django then closes nothing."""

    def __init__(self, borrowed: BaseDatabaseWrapper) -> None:
        self.borrowed = borrowed

    def __del__(self) -> None:
        with contextlib.suppress(Error):
            self.borrowed.close()


def _note_loan(connection: BaseDatabaseWrapper, **_: object) -> None:
    if not hasattr(_of_this_thread, "loan"):
        _of_this_thread.loan = _Loan(connection)
