"""One loop a process, which tells each open page when what it shows may have changed.

A frame carries nothing: the page then asks for itself, with its own credentials. A commit makes this quick, and a slow
poll makes it right when another process wrote. At the pace of that poll, every socket's credential is checked again.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Final, Literal, TypeVar

from channels.db import database_sync_to_async
from django.db import DatabaseError

from cockpit.server.commits import commit_flag
from cockpit.tenant.sight import Sight
from kanban.dispatch import health
from kanban.machines import fleet
from kanban.models import Run
from kanban.prepared import prepared
from kanban.visits import newest_event
from profiles.models import Tenant

logger = logging.getLogger(__name__)

T = TypeVar("T")

POLL_SECONDS = 1.0
REST_SECONDS = 0.05

EVERYTHING: Final = "everything"
Subject = Sight | Literal["everything"]


@dataclass(eq=False)
class Watcher:
    subject: Subject
    seen: object
    admit: Callable[[], Subject | None]  # What its credential allows now.
    tell: Callable[[], Awaitable[None]]
    dismiss: Callable[[], Awaitable[None]]
    looked_at: object = None


watchers: set[Watcher] = set()

# These change with no event.
_progress = prepared(
    lambda: Run.objects.filter(ended_at=None).values_list("id", "step", "input_tokens", "output_tokens")
)


def view_of(subject: Subject) -> object:
    """Differs whenever a page must be fetched again. A tenant's is all that they can see, so nothing else shows."""
    try:
        if isinstance(subject, Sight):
            return subject.look()
        return newest_event(), _progress(), health.trouble(), fleet.states()
    except DatabaseError as error:
        if health.note_storage_fault(error):
            return health.current_alert()
        raise


async def follow_events() -> None:
    next_poll = 0.0
    with commit_flag() as flag:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(flag.wait(), max(0, next_poll - time.monotonic()))
            flag.clear()
            try:
                await _tell([watcher for watcher in watchers if watcher.subject == EVERYTHING])
                if time.monotonic() >= next_poll:
                    await _poll()
                    next_poll = time.monotonic() + POLL_SECONDS
            except Exception:
                logger.exception("Open pages could not be told of changes.")
                await asyncio.sleep(10 * POLL_SECONDS)
            await asyncio.sleep(REST_SECONDS)


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    result: T = await database_sync_to_async(function, thread_sensitive=False)(*arguments)
    return result


async def _poll() -> None:
    """Portals wait for this, so that a busy board draws each at most once a poll, and only for who may still look."""
    if not (present := list(watchers)):
        return
    lapsed, mark = await in_thread(_review, present)
    for watcher in lapsed:
        watchers.discard(watcher)
        await watcher.dismiss()
    stale = [watcher for watcher in present if watcher.subject != EVERYTHING and watcher.looked_at != mark]
    await _tell(stale)
    for watcher in stale:
        watcher.looked_at = mark


def _review(present: list[Watcher]) -> tuple[list[Watcher], object]:
    """Those whose credential has lapsed, and a value that differs whenever a portal might."""
    try:
        # The admin site renames a tenant with no event.
        mark = newest_event(), list(Tenant.objects.values_list("name"))
        return [watcher for watcher in present if watcher.admit() != watcher.subject], mark
    except DatabaseError as error:
        if health.note_storage_fault(error):
            return [], health.current_alert()
        raise


async def _tell(chosen: list[Watcher]) -> None:
    for subject in {watcher.subject for watcher in chosen}:
        view = await in_thread(view_of, subject)
        for watcher in chosen:
            if watcher.subject == subject and watcher.seen != view and watcher in watchers:
                watcher.seen = view
                await watcher.tell()
