from typing import Any

from django import template

from kanban.flow.sharing import why_unseen
from kanban.models import Card, Lane
from kanban.queries.portal import SHOWN, of_card
from profiles.people import time_zone_of

register = template.Library()


@register.simple_tag
def tenant_sight(card: Card) -> dict[str, Any]:
    """For a founder: the card as its tenant sees it, and what more could be shared."""
    if (seen := of_card(card)) is None:
        return {"why_unseen": why_unseen(card)}
    item, shares = seen
    unshared = card.attachments.exclude(shares__tenant=card.tenant_id).order_by("-id")[:SHOWN]
    operable = card.lane == Lane.FOUNDERS
    return {"item": item, "shares": shares, "unshared": unshared, "operable": operable, "zone": time_zone_of("")}
