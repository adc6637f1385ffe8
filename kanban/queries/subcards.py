from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Q, QuerySet

from kanban.models import Card
from kanban.models.card import FINISHED
from kanban.prepared import among, prepared


def progress(card_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Finished and all, of the cards directly under each. A card with none is left out."""
    return {card_id: (done, total) for card_id, done, total in _counted(list(card_ids))}


@prepared
def _counted(card_ids: list[str]) -> QuerySet[Card, Any]:
    subcards = Card.objects.filter(among("under", card_ids), cancelled=False, reviews=None, reworks=None)
    return subcards.values_list("under").annotate(done=Count("id", filter=Q(status__in=FINISHED)), all=Count("id"))
