"""A board's standup: what finished since the last one, what is under way, and what needs a founder."""

from datetime import datetime

from django.db.models import Q, QuerySet

from kanban.models import Board, Card, Status
from kanban.queries.unindexed import unindexed

_NAMED = 10


def summary(board: Board, since: datetime | None) -> str:
    cards = Card.objects.filter(board=board)
    sections = {
        "Finished": Card.objects.filter(
            unindexed(board=board), completed_at__gt=since or board.created_at, cancelled=False
        ),
        "Under way": cards.filter(status__in=(Status.RUNNING, Status.WITH_HUMAN)),
        "Waiting for a slot or a parent": cards.filter(status__in=(Status.READY, Status.TODO)),
        "Blocked or in review": cards.filter(Q(status=Status.BLOCKED) | Q(status=Status.REVIEW)),
        "In triage": cards.filter(status=Status.TRIAGE),
    }
    parts = [_section(heading, chosen, count) for heading, chosen in sections.items() if (count := chosen.count())]
    return "\n".join(parts) or "Nothing finished, and nothing is open."


def _section(heading: str, cards: QuerySet[Card], count: int) -> str:
    named = cards.order_by("-priority", "created_at").values_list("id", "title")[:_NAMED]
    rest = [f"  and {count - _NAMED:,} more"] * (count > _NAMED)
    return "\n".join([f"{heading}: {count:,}", *(f"  {card_id} {title}" for card_id, title in named), *rest])
