"""Effects outside a command's transaction. A command writes a row; the dispatcher runs it until it succeeds.

A job of kind `k` is done by `run(job)` in the module `kanban.jobs.k`. It may be run again after a crash at any
point, so it must be safe to repeat. It returns None when it is finished, or how long to wait before its next turn.

Among several machines, one worker at a time runs a job: the one that it names, else the one that has its card's
files, else any.
"""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import timezone

from kanban.models import Card, Job, Machine

# Each dispatcher queues these for its own machine when it starts.
ON_EVERY_MACHINE = ("housekeeping",)
# These have a card, and do not need its files.
ON_ANY_MACHINE = ("wake", "mempalace", "land", "push")


def enqueue(
    kind: str,
    card: Card | None = None,
    *,
    key: str = "",
    due: datetime | None = None,
    on: str | None = None,
    **payload: Any,
) -> None:
    """Replaces any job with the same key, which by default is one per kind and card. `on` is a machine's id."""
    on = on if settings.COCKPIT_CLUSTER else None
    key = f"{kind}:{key or (card.id if card else '')}{f'@{on}' if on else ''}"
    # A new row, not an update: a turn that is already under way then cannot delete the newer request.
    Job.objects.filter(key=key).delete()
    Job.objects.create(kind=kind, key=key, card=card, machine_id=on, due_at=due or timezone.now(), payload=payload)


def enqueue_on_each(kind: str, card: Card | None = None, **details: Any) -> None:
    """For what may lie on any machine's disk. A worker that is away does its part when it is back."""
    if not settings.COCKPIT_CLUSTER:
        enqueue(kind, card, **details)
        return
    for machine in Machine.objects.exclude(last_contact=None).values_list("id", flat=True):
        enqueue(kind, card, on=machine, **details)
