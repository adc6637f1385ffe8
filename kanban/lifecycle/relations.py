"""Cards that bear on each other, though neither waits."""

from django.db.models import Q, QuerySet

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.events import record
from kanban.models import Card, Relation


def relate(card: Card, other: Card, actor: Actor) -> None:
    if card.id == other.id:
        raise RefusalError(f"{card.id} cannot be related to itself. Name another card.")
    if not _between(card, other).exists():
        Relation.objects.create(card=card, other=other)
        _tell_both(card, other, actor, "related")


def unrelate(card: Card, other: Card, actor: Actor) -> None:
    if not _between(card, other).delete()[0]:
        raise RefusalError(f"{card.id} and {other.id} are not related. To end a dependency, use unlink.")
    _tell_both(card, other, actor, "unrelated")


def related_to(card_id: str) -> Q:
    named = Relation.objects.filter(card=card_id).values("other")
    naming = Relation.objects.filter(other=card_id).values("card")
    return Q(id__in=named) | Q(id__in=naming)


def _between(card: Card, other: Card) -> QuerySet[Relation]:
    return Relation.objects.filter(Q(card=card, other=other) | Q(card=other, other=card))


def _tell_both(card: Card, other: Card, actor: Actor, kind: str) -> None:
    record(card, actor, kind, other=other.id)
    record(other, actor, kind, other=card.id)
