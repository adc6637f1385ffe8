"""Makes the workspace of a card that a person has taken, as a run would."""

from datetime import timedelta

from django.conf import settings

from kanban.actor import DISPATCHER
from kanban.folders import machine_id
from kanban.lifecycle import wormholes
from kanban.lifecycle.events import record
from kanban.models import Card, Job, Question, Status
from kanban.storage import handover, pins
from kanban.transaction import write
from kanban.workspaces import checks, life
from kanban.workspaces.base import ElsewhereError, RemoteAwayError, WorkspaceError

_SOON = timedelta(seconds=2)


def run(job: Job) -> timedelta | None:
    name = f"setup-{job.card_id}"
    checks.end_leftover(name)
    card = Card.objects.select_related("board").get(id=job.card_id)
    held = Card.objects.filter(id=card.id, status=Status.WITH_HUMAN)
    faults = Question.objects.filter(wormhole__card=card, wormhole__closed_at=None, kind=Question.Kind.FAULT)
    if card.status != Status.WITH_HUMAN:
        if card.files_on_id:
            handover.release_if_empty(card)
        return None
    # It may have been pinned to another worker since this one took the job.
    if card.live_run or faults.exists() or card.files_on_id not in (None, machine_id()):
        return _SOON
    try:
        workspace = life.prepare(card)
        if workspace.needs_setup:
            setup = checks.check(name, card, card.board.setup, workspace.path, lambda: not held.exists())
            if message := life.finish_setup(card, setup):
                raise WorkspaceError(message)
    except ElsewhereError:
        return timedelta(0)
    except RemoteAwayError:
        raise  # It is tried again, and the card shows why it failed.
    except WorkspaceError as error:
        with write():
            if still_held := held.first():
                wormholes.ask(still_held, DISPATCHER, str(error), blocking=False, kind=Question.Kind.FAULT)
        return _SOON
    with write():
        if settings.COCKPIT_CLUSTER and held.exists():
            pins.pin(card, machine_id())
        record(card, DISPATCHER, "workspace_ready", path=str(workspace.path), notes=workspace.notes or None)
    return None
