"""One loop a process, which tells each open page when what it shows may have changed.

A frame carries nothing: the page then asks for itself, with its own credentials. A commit makes this quick, and a slow
poll makes it right when another process wrote.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from channels.db import database_sync_to_async
from django.db import DatabaseError
from django.db.models import Max

from cockpit.server.commits import commit_flag
from kanban.dispatch import health
from kanban.models import Event, Run
from kanban.queries.portal import portal

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
REST_SECONDS = 0.05


@dataclass(eq=False)
class Watcher:
    tenant: str  # Empty for a founder's page.
    seen: object
    tell: Callable[[], Awaitable[None]]


watchers: set[Watcher] = set()


def view_of(tenant: str) -> object:
    """Differs whenever a page must be fetched again. A tenant's is all that they can see, so nothing else shows."""
    try:
        if tenant:
            return portal(tenant)
        # These change with no event.
        live = Run.objects.filter(ended_at=None).values_list("id", "step", "input_tokens", "output_tokens")
        return Event.objects.aggregate(newest=Max("id")), list(live), health.trouble()
    except DatabaseError as error:
        if health.note_storage_fault(error):
            return health.current_alert()
        raise


async def follow_events() -> None:
    with commit_flag() as flag:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(flag.wait(), POLL_SECONDS)
            flag.clear()
            try:
                await _tell_watchers()
            except Exception:
                logger.exception("Open pages could not be told of changes.")
                await asyncio.sleep(10 * POLL_SECONDS)
            await asyncio.sleep(REST_SECONDS)


async def _tell_watchers() -> None:
    present = list(watchers)
    for tenant in {watcher.tenant for watcher in present}:
        view = await database_sync_to_async(view_of, thread_sensitive=False)(tenant)
        for watcher in present:
            if watcher.tenant == tenant and watcher.seen != view and watcher in watchers:
                watcher.seen = view
                await watcher.tell()
