"""Pushes the base branch that a card was merged into."""

from kanban.actor import DISPATCHER
from kanban.lifecycle.events import record
from kanban.models import Card, Job, Landing
from kanban.transaction import write
from kanban.workspaces import merged
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import base_of
from kanban.workspaces.repository import repository_of


def run(job: Job) -> None:
    card = Card.objects.select_related("board").get(id=job.card_id)
    own = Landing.objects.filter(card=card, pushed=False)
    try:
        base = base_of(card, repository_of(card))
        with base.repository.lock("push"):
            base.fetch()
            base.push(base.tip(), base.branch)
            base.fetch()
        merged.notice_pushed(Landing.objects.filter(pushed=False).prefetch_related("card__board"))
        landing = own.first()
        if landing and not base.repository.contains(base.tip(), landing.merge_commit):
            raise WorkspaceError(f"{base.branch} was pushed, but no longer has the merge {landing.merge_commit[:12]}.")
    except WorkspaceError as error:
        with write():
            own.update(detail=str(error))
            record(card, DISPATCHER, "push_failed", error=str(error))
