"""Giving a card up, with all that only served it."""

from kanban.actor import Actor
from kanban.jobs import enqueue
from kanban.lifecycle import reviews, wormholes
from kanban.lifecycle.events import update
from kanban.lifecycle.moves import move
from kanban.models import Card, Lane, Resume, Status
from kanban.models.card import UNARCHIVED, UNFINISHED, CrewStep
from kanban.prepared import prepared
from kanban.teams import specs

_status = prepared(lambda card: Card.objects.filter(id=card).values_list("status", flat=True))


def discard(card: Card, actor: Actor) -> None:
    owned = card.descendants.filter(status__in=UNFINISHED, assignee__isnull=False).order_by("ancestry")
    served = card.descendants.filter(reviews.SERVES_ANOTHER, status=Status.DONE)
    if card.crew_step == CrewStep.REWORK:
        served |= Card.objects.filter(reviews=card.reworks_id, crew_step=CrewStep.QA, status__in=UNFINISHED)
    if card.reworks and card.reworks.resume == Resume.REVIEW:
        # The rework may have left edits that nothing has verified.
        update(card.reworks, resume=Resume.GATES, needs_review=True)
    # Top first, so that no card above is released by the end of one below.
    for each in dict.fromkeys([card, *owned, *served, *card.review_cards.filter(status__in=UNARCHIVED)]):
        (each.status,) = _status(each.id)  # Discarding the one before may have moved it.
        wormholes.close(each, actor, grant=False)
        move(each, Status.ARCHIVED, actor, "discarded", cancelled=True)
        enqueue("free_workspace", each, drop=False)
    if card.crew_step == CrewStep.BUILD:
        specs.close_above(card, actor)
    if reviewed := Card.objects.filter(id=card.reviews_id or "", lane=Lane.HANDED_OUT).first():
        _leave_review_to_a_founder(reviewed, actor)


def _leave_review_to_a_founder(card: Card, actor: Actor) -> None:
    """No founder reviews an `h` card singly, so with its reviewer gone it goes on, into their review of the whole."""
    update(card.under.original if card.under else card, needs_review=True)
    if card.status == Status.REVIEW:
        reviews.finish(card, actor, "completed")
    elif card.resume == Resume.REVIEW:
        update(card, resume=Resume.GATES)
