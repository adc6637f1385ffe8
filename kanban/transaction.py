"""The one write lock. Under it changes cannot race, and event ids are in commit order.

No git, process or network work may happen while it is held.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.conf import settings
from django.db import Error, connection, transaction
from django.dispatch import Signal

# Sent in the writer's thread once a change is stored. It only says "look at the database".
committed = Signal()
# A receiver may raise, to refuse the change.
about_to_write = Signal()

_ADVISORY_LOCK = 0x636F636B

# SQLite's own waiting is a sleep and a retry, which is slow and unfair; threads queue here instead.
_turn = threading.RLock()

# PostgreSQL ends the session of a holder that is frozen or cut off for this long, which frees the lock for the others.
_LONGEST_PAUSE = "10s"
_TAKE_LOCK = "SELECT pg_advisory_xact_lock(%s)"
_TAKE_SHARED_LOCK = _TAKE_LOCK + "".join(
    f", set_config('{name}', '{_LONGEST_PAUSE}', true)"
    for name in ("idle_in_transaction_session_timeout", "tcp_user_timeout")
)

_in_a_moment = ContextVar("in_a_moment", default=False)
_fence: ContextVar[Callable[[], bool] | None] = ContextVar("fence", default=None)


class TakenAwayError(Exception):
    """The run or job that this thread works on was taken from its worker, so it may change nothing more."""


@contextmanager
def write(*, quietly: bool = False) -> Iterator[None]:
    """`quietly` is for bookkeeping that nobody waits for. It can still `announce` if it makes news."""
    about_to_write.send(sender=None)
    # First, or the thread whose turn it is could wait for a connection that those queueing behind it hold.
    connection.ensure_connection()
    with _turn, transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(_TAKE_SHARED_LOCK if settings.COCKPIT_CLUSTER else _TAKE_LOCK, [_ADVISORY_LOCK])
        check_fence()
        yield
        if not quietly:
            announce()


@contextmanager
def one_moment() -> Iterator[None]:
    """For reads that must agree with each other. Not `atomic`, which on SQLite takes the write lock."""
    if connection.in_atomic_block or _in_a_moment.get():
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if connection.vendor == "postgresql" else "BEGIN"
        )
        token = _in_a_moment.set(True)
        try:
            yield
        finally:
            _in_a_moment.reset(token)
            with suppress(Error):  # A fault of the database may have ended it already.
                cursor.execute("ROLLBACK")


def announce() -> None:
    transaction.on_commit(lambda: committed.send(sender=None))


@contextmanager
def fenced(still_ours: Callable[[], bool]) -> Iterator[None]:
    """Every `write` of this thread first asks, under the lock."""
    token = _fence.set(still_ours)
    try:
        yield
    finally:
        _fence.reset(token)


def check_fence() -> None:
    """Also for use just before an effect outside the database, such as a push."""
    if (still_ours := _fence.get()) and not still_ours():
        raise TakenAwayError


def release_connection() -> None:
    """Before a long wait. Among several machines, a process's threads share a few connections."""
    if settings.COCKPIT_CLUSTER and not connection.in_atomic_block:
        connection.close()
