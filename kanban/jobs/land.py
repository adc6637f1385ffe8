"""Brings a card's approved commit into its base branch, by a merge or a pull request."""

import contextlib
from datetime import timedelta

from django.utils import timezone

from kanban.models import Board, Job, Landing
from kanban.transaction import write
from kanban.workspaces import pull_requests
from kanban.workspaces.base import RemoteAwayError, WorkspaceError
from kanban.workspaces.bases import base_of
from kanban.workspaces.landing import NeedsReworkError, fail, land
from kanban.workspaces.repository import repository_of

_SOON = timedelta(seconds=1)
_PATIENCE = timedelta(minutes=30)


def run(job: Job) -> timedelta | None:
    landing = Landing.objects.filter(card=job.card_id).select_related("card__board").first()
    if landing is None or landing.state not in (Landing.State.QUEUED, Landing.State.PULL_REQUEST):
        return None
    card = landing.card
    if landing.state == Landing.State.PULL_REQUEST:
        # A fault here is raised, so that the job is tried again: the request is still there.
        return pull_requests.follow(landing, base_of(card, repository_of(card)))
    if card.open_wormhole:
        return 2 * _SOON
    by_request = card.board.lands_by == Board.LandsBy.PULL_REQUEST
    try:
        repository = repository_of(card)
        # Not waited for, or a queue of merges would take every job's thread.
        with contextlib.suppress(BlockingIOError), repository.lock("landing", wait=False):
            return (pull_requests.open_request if by_request else land)(landing, base_of(card, repository))
    except (WorkspaceError, NeedsReworkError) as error:
        if isinstance(error, RemoteAwayError) and timezone.now() < landing.requested_at + _PATIENCE:
            with write():
                Landing.objects.filter(id=landing.id).update(detail=str(error))
            return 5 * _SOON
        fail(landing, error)
        return None
    return _SOON
