"""A singular role's queue. Its order is that of the dispatcher, so reordering it changes priorities."""

from django.db.models import Q, QuerySet

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.events import record, update
from kanban.models import Card, Cardinality, Role, Status

_HIGHEST = 1_000_000


def cards_of(role: Role, status: Status = Status.READY) -> QuerySet[Card]:
    """In the order in which they start. A global role has one queue for all boards."""
    within = Q() if role.cardinality == Cardinality.GLOBAL else Q(board=role.organization_id)
    cards = Card.objects.filter(within, status=status, assignee=role.profile_id)
    return cards.order_by("-priority", "board__last_turn", "created_at")


def reorder(role: Role, card: Card, position: int, actor: Actor) -> int:
    """Changes as few priorities as it can, each as little as it can. Returns the card's place, from 1."""
    others = list(cards_of(role).exclude(id=card.id).only("id", "board", "priority", "created_at"))
    ahead, behind = others[: position - 1], others[position - 1 :]
    was = {each.id: each.priority for each in (card, *ahead)}
    if ahead:
        card.priority = min(card.priority, ahead[-1].priority - _lead_needed(ahead[-1], card))
    after = behind[0] if behind else None
    for each in (card, *reversed(ahead)):
        if after:
            each.priority = max(each.priority, after.priority + _lead_needed(each, after))
        after = each
    for each in (card, *ahead):
        if abs(each.priority) > _HIGHEST:
            raise RefusalError(f"That needs a priority beyond {_HIGHEST:,}. Edit the priorities in the queue first.")
        if each.priority != was[each.id]:
            update(each, priority=each.priority)
            if each is not card:
                record(each, actor, "edited", fields=["priority"])
    record(card, actor, "reordered", role=role.profile_id, position=len(ahead) + 1)
    return len(ahead) + 1


def _lead_needed(first: Card, second: Card) -> int:
    """At one priority the older card of a board goes first, and boards take turns."""
    return 0 if first.board_id == second.board_id and first.created_at < second.created_at else 1
