from collections.abc import Iterable

from django.db.models import Count, Q

from kanban.models import Card
from kanban.models.card import FINISHED


def progress(card_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Finished and all, of the cards directly under each. A card with none is left out."""
    subcards = Card.objects.filter(under__in=list(card_ids), cancelled=False, reviews=None, reworks=None)
    counts = subcards.values_list("under").annotate(done=Count("id", filter=Q(status__in=FINISHED)), all=Count("id"))
    return {card_id: (done, total) for card_id, done, total in counts}
