"""Every change of status passes through `move`, which keeps runs, children and sub-cards in step with it."""

from typing import Any

from django.conf import settings
from django.utils import timezone

from kanban.actor import DISPATCHER, Actor
from kanban.hosting.control import notice_archived
from kanban.jobs import enqueue
from kanban.lifecycle import stages
from kanban.lifecycle.events import append, update
from kanban.lifecycle.graph import unfinished_parents
from kanban.models import Card, Resume, Run, Status, WorkspaceKind, Wormhole
from kanban.models.card import FINISHED, UNFINISHED
from kanban.plans.ending import withdraw_from
from kanban.prepared import prepared

FRESH_ATTEMPTS: dict[str, Any] = {"attempts": 0, "tried": [], "not_before": None}
_MATTERS_TO_CHILDREN = FINISHED | {Status.REVIEW}
_children = prepared(lambda card: Card.objects.filter(parent_links__parent=card).select_related("assignee"))
_a_subcard = prepared(lambda card: Card.objects.filter(under=card).values_list("id")[:1])


def move(
    card: Card,
    status: Status,
    actor: Actor,
    kind: str,
    *,
    run: Run | None = None,
    says: dict[str, Any] | None = None,
    **changes: Any,
) -> None:
    """`kind` and `says` make the event; `changes` are further fields of the card."""
    previous, now = card.status, timezone.now()
    if previous == Status.RUNNING:
        stop_live_run(card, actor)
    if previous == Status.TRIAGE and status != previous:
        withdraw_from(card, actor)
    if previous == Status.BLOCKED:
        Wormhole.objects.filter(card=card, closed_at=None).update(made_block=False)

    fields: dict[str, Any] = {"reason": "", "block_kind": "", "wakes_at": None, "halts_subcards": False}
    if status in (Status.RUNNING, Status.WITH_HUMAN):
        fields["started_at"] = card.started_at or now
    if status == Status.DONE:
        fields["completed_at"] = now
    elif status in UNFINISHED:
        fields["completed_at"] = None
    fields |= stages.after_move(card, status)
    event = append(card, actor, kind, run, {"from": previous, "status": status, **(says or {})})
    update(card, **fields | changes, status=status, moved_at=now, version=event.id)

    # Among several machines any folder that a person takes is made on a worker, and let go again if it stays empty.
    changes_hands = settings.COCKPIT_CLUSTER and Status.WITH_HUMAN in (previous, status)
    if changes_hands or (status == Status.WITH_HUMAN and card.original.workspace_kind == WorkspaceKind.WORKTREE):
        enqueue("prepare_workspace", card)
    if status == Status.ARCHIVED and card.workspace_kind == WorkspaceKind.WORKTREE:
        notice_archived(card)
    if {previous, status} & _MATTERS_TO_CHILDREN:
        _reconsider_children(card)


def stop_live_run(card: Card, actor: Actor) -> None:
    """The run's supervisor sees this, and ends its processes. Until they are dead nothing else runs on the card."""
    Run.objects.filter(card=card, ended_at=None, stopped_by="").update(stopped_by=actor.name)


def queued_status(card: Card) -> Status:
    owner = card.assignee
    if owner is None or (card.resume == Resume.WORK and not owner.engine):
        return Status.TRIAGE
    if unfinished_parents(card):
        return Status.TODO
    return Status.REVIEW if card.resume == Resume.REVIEW else Status.READY


def queue(
    card: Card, actor: Actor, kind: str, *, run: Run | None = None, says: dict[str, Any] | None = None, **changes: Any
) -> None:
    for name, value in changes.items():
        setattr(card, name, value)
    _queue_in(queued_status(card), card, actor, kind, run=run, says=says, **changes)


def _queue_in(status: Status, card: Card, actor: Actor, kind: str, **details: Any) -> None:
    if status == Status.REVIEW:
        details["resume"] = Resume.WORK
    move(card, status, actor, kind, **details)


def give_back(
    card: Card, actor: Actor, kind: str, *, run: Run | None = None, says: dict[str, Any] | None = None, **changes: Any
) -> None:
    """To the person who held it, or else to its agent's queue, with its attempts renewed."""
    changes = FRESH_ATTEMPTS | changes
    if card.held_by_person and card.assignee_id:
        move(card, Status.WITH_HUMAN, actor, kind, run=run, says=says, **changes | {"resume": Resume.WORK})
    else:
        queue(card, actor, kind, run=run, says=says, **changes)


def reconsider(card: Card) -> None:
    """Puts a queued card where its parents now say that it belongs."""
    if card.status in (Status.TODO, Status.READY) and (status := queued_status(card)) != card.status:
        kinds = {Status.READY: "promoted", Status.REVIEW: "review_requested", Status.TRIAGE: "parked"}
        _queue_in(status, card, DISPATCHER, kinds.get(status, "dependency_wait"))


def _reconsider_children(card: Card) -> None:
    for child in _children(card.id):
        if child.status == Status.RUNNING and child.reviews_id == card.id and card.status not in _MATTERS_TO_CHILDREN:
            # What it was reviewing is being changed.
            queue(child, DISPATCHER, "dependency_wait", **FRESH_ATTEMPTS)
        else:
            reconsider(child)


def halt_subcards(card: Card, actor: Actor) -> None:
    """After a founder stops a card, the work under it stops too. It goes on when the card next moves."""
    if not _a_subcard(card.id):
        return
    unfinished = list(card.descendants.filter(status__in=UNFINISHED, assignee__isnull=False))
    if unfinished:
        update(card, halts_subcards=True)
    for subcard in unfinished:
        if subcard.status == Status.RUNNING:
            queue(subcard, actor, "reclaimed", says={"reason": f"{card.id}, above it, was stopped"})
