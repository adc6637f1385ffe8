from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Q, QuerySet

from kanban.models import Card
from kanban.models.card import FINISHED


def progress(card_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Finished and all, of the cards directly under each. A card with none is left out."""
    return {card_id: (done, total) for card_id, done, total in counted(Card.objects.filter(under__in=list(card_ids)))}


def counted(subcards: QuerySet[Card]) -> QuerySet[Card, Any]:
    subcards = subcards.filter(cancelled=False, reviews=None, reworks=None)
    return subcards.values_list("under").annotate(done=Count("id", filter=Q(status__in=FINISHED)), all=Count("id"))
