"""A singular role's queue. Its order is that of the dispatcher, so reordering it changes priorities."""

from collections import Counter

from django.db.models import Count, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.events import record, update
from kanban.models import Card, Cardinality, Role, Status

_HIGHEST = 1_000_000
_ORDER = ("-priority", "board__last_turn", "created_at")


def cards_of(role: Role, status: Status = Status.READY) -> QuerySet[Card]:
    """In the order in which they start."""
    return _held_by([role]).filter(status=status).order_by(*_ORDER)


def counts(roles: list[Role]) -> Counter[tuple[str | None, str]]:
    """Of the cards that are ready or running, by profile and status."""
    busy = _held_by(roles).filter(status__in=(Status.READY, Status.RUNNING))
    return Counter({row[:2]: row[2] for row in busy.values_list("assignee", "status").annotate(Count("id"))})


def heads(roles: list[Role], size: int) -> list[Card]:
    """The first cards of each one's queue, in order, with what a list shows of them."""
    ready = _held_by(roles).filter(status=Status.READY).only("title", "lane", "status", "assignee", "not_before")
    placed = ready.annotate(place=Window(RowNumber(), partition_by="assignee", order_by=_ORDER))
    return list(placed.filter(place__lte=size).order_by("place"))


def _held_by(roles: list[Role]) -> QuerySet[Card]:
    """They are of one board. A global role has one queue for all boards."""
    everywhere = [role.profile_id for role in roles if role.cardinality == Cardinality.GLOBAL]
    within = Q(board__in={role.organization_id for role in roles}) | Q(assignee__in=everywhere)
    return Card.objects.filter(within, assignee__in=[role.profile_id for role in roles])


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
