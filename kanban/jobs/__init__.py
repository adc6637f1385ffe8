"""Effects outside a command's transaction. A command writes a row; the dispatcher runs it until it succeeds.

A job of kind `k` is done by `run(job)` in the module `kanban.jobs.k`. It may be run again after a crash at any
point, so it must be safe to repeat. It returns None when it is finished, or how long to wait before its next turn.
"""

from datetime import datetime
from typing import Any

from django.utils import timezone

from kanban.models import Card, Job


def enqueue(kind: str, card: Card | None = None, *, key: str = "", due: datetime | None = None, **payload: Any) -> None:
    """Replaces any job with the same key, which by default is one per kind and card."""
    key = f"{kind}:{key or (card.id if card else '')}"
    # A new row, not an update: a turn that is already under way then cannot delete the newer request.
    Job.objects.filter(key=key).delete()
    Job.objects.create(kind=kind, key=key, card=card, due_at=due or timezone.now(), payload=payload)
