"""Whether cards are being dispatched, and if not, why."""

import errno
import logging
import shutil
import sqlite3
from dataclasses import dataclass
from datetime import timedelta

from django.db import DatabaseError
from django.utils import timezone

from kanban.folders import home
from kanban.models import Machine
from kanban.transaction import committed

logger = logging.getLogger(__name__)

HEARTBEAT = timedelta(seconds=10)
MIN_FREE_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Alert:
    text: str
    clears_with_space: bool


DISK_FULL = Alert(
    "Dispatch has stopped, because the disk of the data folder is full. Live runs go on and nothing is lost. "
    "Free some space, and dispatch resumes by itself.",
    clears_with_space=True,
)
CORRUPT = Alert(
    "Dispatch has stopped, because the database is damaged. Stop the server, and run `cockpit restore FILE` with "
    "your newest backup. The damaged database is set aside, not deleted.",
    clears_with_space=False,
)

# In memory, as the database and the disk are what has failed.
_alert: Alert | None = None


def current_alert() -> Alert | None:
    return _alert


def raise_alert(alert: Alert) -> None:
    global _alert
    if _alert not in (alert, CORRUPT):
        _alert = alert
        logger.error(alert.text)
        committed.send(sender=None)


def note_storage_fault(error: BaseException) -> bool:
    """Raises the alert, if that is what the error calls for."""
    cause = error.__cause__ if isinstance(error, DatabaseError) else error
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    state = getattr(cause, "sqlstate", "")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or state in ("XX001", "XX002"):
        raise_alert(CORRUPT)
    elif (
        code == sqlite3.SQLITE_FULL
        or state == "53100"
        or getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or not _has_space()
    ):
        raise_alert(DISK_FULL)
    else:
        return False
    return True


def may_dispatch() -> bool:
    global _alert
    if not _has_space():
        raise_alert(DISK_FULL)
    elif _alert and _alert.clears_with_space:
        _alert = None
        logger.warning("There is space on the disk again, and dispatch has resumed.")
        committed.send(sender=None)
    return _alert is None


def trouble() -> str:
    """What pages and the command line say while nothing can start. Empty when all is well."""
    if _alert:
        return _alert.text
    if not Machine.objects.filter(seen_at__gte=timezone.now() - 3 * HEARTBEAT).exists():
        return "The dispatcher is down, so no card will start. Run `cockpit serve`."
    return ""


def _has_space() -> bool:
    return shutil.disk_usage(home()).free >= MIN_FREE_BYTES
