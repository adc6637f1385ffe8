"""The one write lock. Under it changes cannot race, and event ids are in commit order.

No git, process or network work may happen while it is held.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction
from django.dispatch import Signal

# Sent in the writer's thread once a change is stored. It only says "look at the database".
committed = Signal()
# A receiver may raise, to refuse the change.
about_to_write = Signal()

_ADVISORY_LOCK = 0x636F636B

# SQLite's own waiting is a sleep and a retry, which is slow and unfair; threads queue here instead.
_turn = threading.RLock()


@contextmanager
def write(*, quietly: bool = False) -> Iterator[None]:
    """`quietly` is for bookkeeping that nobody waits for. It can still `announce` if it makes news."""
    about_to_write.send(sender=None)
    with _turn, transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        yield
        if not quietly:
            announce()


def announce() -> None:
    transaction.on_commit(lambda: committed.send(sender=None))
