"""Taking cards away from their owner."""

from django.db.models import OuterRef, Subquery

from kanban.actor import Actor
from kanban.lifecycle.moves import FRESH_ATTEMPTS, move, queue
from kanban.models import Card, Event, Lane, Resume, Status
from kanban.models.card import UNFINISHED
from profiles.models import Profile


def return_to_pool(card: Card, actor: Actor) -> None:
    """A live run is stopped. The card keeps its workspace, where its next owner takes up the work."""
    move(
        card,
        Status.TRIAGE,
        actor,
        "assigned",
        says={"assignee": None, "previous": card.assignee_id},
        assignee_id=None,
        held_by_person=False,
        lane=Lane.FOUNDERS,
        resume=Resume.WORK,
        **FRESH_ATTEMPTS,
    )


def return_all_to_pool(profile: Profile, actor: Actor) -> list[str]:
    """Its unfinished cards, whose ids are returned."""
    unfinished = list(profile.cards.filter(status__in=UNFINISHED).order_by("created_at"))
    for card in unfinished:
        card.refresh_from_db()  # Moving one card can move the next.
        return_to_pool(card, actor)
    return [card.id for card in unfinished]


def disown(profile: Profile, actor: Actor) -> list[str]:
    """Leaves the profile with no card, and its name in the history of each. Returns those that went to the pool."""
    pooled = return_all_to_pool(profile, actor)
    for card in Card.objects.filter(status=Status.RUNNING, runs__ended_at=None, runs__lender=profile.name):
        queue(card, actor, "reclaimed", says={"reason": f"{profile.name}, which lent its engine, was deleted"})

    # In bulk, as an old profile may have finished a great many.
    says = {"assignee": None, "previous": profile.name}
    Event.objects.bulk_create(
        Event(board_id=board, card_id=card_id, kind="assigned", actor=actor.name, payload=says)
        for card_id, board in profile.cards.values_list("id", "board")
    )
    newest = Event.objects.filter(card=OuterRef("id")).order_by("-id").values("id")[:1]
    profile.cards.update(assignee=None, held_by_person=False, version=Subquery(newest))
    return pooled
