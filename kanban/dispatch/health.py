"""Whether cards are being dispatched, and if not, why."""

import contextlib
import errno
import logging
import math
import os
import sqlite3
import threading
import time
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.models.functions import Now
from django.dispatch import receiver
from django.utils import timezone

from kanban.folders import home
from kanban.models import Machine
from kanban.prepared import prepared
from kanban.transaction import about_to_write, committed

logger = logging.getLogger(__name__)

HEARTBEAT = timedelta(seconds=10)

_machines_seen = prepared(lambda since: Machine.objects.filter(seen_at__gte=since).values_list("id")[:1])

# By the database's clock, which is the one that several machines share.
_workers_seen = prepared(lambda: Machine.objects.filter(seen_at__gte=Now() - 3 * HEARTBEAT).values_list("id")[:1])

MIN_FREE_BYTES = 32 * 1024 * 1024
# Higher, so that a disk at the limit does not stop and start dispatch over and over.
RESUME_FREE_BYTES = 2 * MIN_FREE_BYTES
UNSEEN_FULL_PAUSE_SECONDS = 60
_BYTES_PER_SPARE_INODE = 256 * 1024

# In the data folder. It makes the next start check the whole database before it trusts it.
DAMAGE_NOTE = "database-damaged"


@dataclass(frozen=True)
class Alert:
    text: str


DISK_FULL = Alert(
    "Dispatch has stopped, because the disk of the data folder is full. Live runs go on and nothing is lost. "
    f"Make {RESUME_FREE_BYTES >> 20} MB free, and dispatch resumes by itself.",
)
CORRUPT = Alert(
    "Dispatch has stopped, because the database is damaged. Stop the server, and run `cockpit restore FILE` with "
    "your newest backup. The damaged database is set aside, not deleted.",
)
OUT_OF_REACH = "The database cannot be reached. Live runs go on and their results are kept. Try again in a moment."
_OUT_OF_REACH_SECONDS = 1.0
# The connection failed, was ended by the server or for holding the write lock, or was one too many.
_LOST_CONNECTION = ("08", "57P", "25P03", "53300")


class DamagedDatabaseError(DatabaseError):
    def __str__(self) -> str:
        return CORRUPT.text


# In memory, as the database and the disk are what has failed.
_alert: Alert | None = None
_resume_not_before = 0.0
_lost_at = -math.inf
_changing = threading.Lock()


def current_alert() -> Alert | None:
    return _alert


def raise_alert(alert: Alert) -> None:
    global _alert, _resume_not_before
    with _changing:
        if _alert in (alert, CORRUPT):
            return
        _alert = alert
        # A quota, or the database server's own disk: free space here will not tell when that is mended.
        _resume_not_before = time.monotonic() + (UNSEEN_FULL_PAUSE_SECONDS if _has_space() else 0)
    logger.error(alert.text)
    if alert == CORRUPT:
        with contextlib.suppress(OSError):
            (home() / DAMAGE_NOTE).touch()
    committed.send(sender=None)


def note_storage_fault(error: BaseException) -> bool:
    """Raises the alert, if that is what the error calls for."""
    # Only Django's errors are about our database. Others may be about one that is being imported.
    cause = error.__cause__ if isinstance(error, DatabaseError) else None
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    state = getattr(cause, "sqlstate", "")
    if (
        isinstance(error, DamagedDatabaseError)
        or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or state in ("XX001", "XX002")
    ):
        raise_alert(CORRUPT)
    elif (
        code == sqlite3.SQLITE_FULL
        or state == "53100"
        or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or not _has_space()
    ):
        raise_alert(DISK_FULL)
    elif is_out_of_reach(error):
        _note_lost_connection(error)
    else:
        return False
    return True


def is_out_of_reach(error: BaseException | None) -> bool:
    """Among several machines this is to be expected, and passes."""
    if not (settings.COCKPIT_CLUSTER and isinstance(error, DatabaseError | InterfaceError)):
        return False
    state: str | None = getattr(error.__cause__, "sqlstate", None)
    return state.startswith(_LOST_CONNECTION) if state else isinstance(error, OperationalError | InterfaceError)


def _note_lost_connection(error: BaseException) -> None:
    global _lost_at
    before, _lost_at = _lost_at, time.monotonic()
    if _lost_at - before > 60:
        logger.warning("The database cannot be reached, and is being tried again: %s", " ".join(str(error).split()))
    if _lost_at - before > _OUT_OF_REACH_SECONDS and (pool := getattr(connection, "pool", None)):
        # The idle ones are probably dead too, and the pool would pause after finding each.
        pool.drain()


def may_dispatch() -> bool:
    global _alert
    if (home() / DAMAGE_NOTE).exists():  # Another process found it, such as a backup.
        raise_alert(CORRUPT)
    elif not _has_space():
        raise_alert(DISK_FULL)
    elif _alert is DISK_FULL and _has_space(RESUME_FREE_BYTES) and not _is_paused():
        with _changing:
            _alert = None if _alert is DISK_FULL else _alert
        logger.warning("There is space on the disk again, and dispatch has resumed.")
        committed.send(sender=None)
    return _alert is None


def trouble() -> str:
    """What pages and the command line say while nothing can start. Empty when all is well."""
    if _alert is CORRUPT:
        return CORRUPT.text
    # Measured, so that a process with no dispatcher is right too.
    if not _has_space(RESUME_FREE_BYTES if _alert else MIN_FREE_BYTES) or (_alert and _is_paused()):
        return DISK_FULL.text
    if settings.COCKPIT_CLUSTER:
        return _trouble_of_the_cluster()
    if not _machines_seen(timezone.now() - 3 * HEARTBEAT):
        return "The dispatcher is down, so no card will start. Run `cockpit serve`."
    return ""


def _trouble_of_the_cluster() -> str:
    if time.monotonic() - _lost_at < _OUT_OF_REACH_SECONDS:
        return OUT_OF_REACH
    try:
        return "" if _workers_seen() else "No worker is running, so no card will start. Run `cockpit worker`."
    except DatabaseError as error:
        if is_out_of_reach(error):
            return OUT_OF_REACH
        raise


@receiver(about_to_write)
def _refuse_if_damaged(**_: object) -> None:
    """A change that happened to succeed would be acknowledged, and then lost by the restore."""
    if _alert is CORRUPT:
        raise DamagedDatabaseError


def _is_paused() -> bool:
    return time.monotonic() < _resume_not_before


def _has_space(size: int = MIN_FREE_BYTES) -> bool:
    disk = os.statvfs(home())
    out_of_inodes = disk.f_files and disk.f_favail < size // _BYTES_PER_SPARE_INODE
    return disk.f_bavail * disk.f_frsize >= size and not out_of_inodes
