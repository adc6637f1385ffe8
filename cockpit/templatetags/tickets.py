"""A ticket's runtime on its page: `{% runtime_panel card %}`, and `{% review_warnings card %}` on its review."""

from datetime import UTC, datetime
from typing import Any

from django import template

from kanban.lifecycle.wormholes import BLOCKABLE
from kanban.models import Card
from kanban.models.card import FINISHED
from kanban.organization import tickets, verdicts
from kanban.organization.runtime import runtime_of

register = template.Library()


@register.inclusion_tag("organization/runtime.html")
def runtime_panel(card: Card) -> dict[str, Any]:
    if card.reworks_id or not tickets.is_ticket(card):
        return {}
    runtime = runtime_of(card)
    wanted = [work for work in runtime["work"] if not work["discarded"]]
    at_work = any(work["status"] not in FINISHED for work in wanted) and not card.halts_subcards
    return {
        "card": card,
        "runtime": runtime,
        "done": sum(work["status"] in FINISHED for work in wanted),
        "total": len(wanted),
        # While its orchestrator waits for approval or an answer, only `park` stops the work under it.
        "stop": "block" if card.status in BLOCKABLE else "park" if card.status not in FINISHED and at_work else "",
    }


@register.inclusion_tag("organization/runtime_warnings.html")
def review_warnings(card: Card) -> dict[str, Any]:
    if not (card.board.organized and card.gathers) or card.cancelled:
        return {}
    return {"failures": verdicts.failures_under(card), "left_in": tickets.discarded_but_merged(card)}


@register.filter
def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
