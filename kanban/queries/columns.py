"""A board's columns. The number of queries depends only on the number of statuses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count

from kanban.models import Card, Run, Status, Wormhole
from kanban.queries.subcards import progress

SCREENFUL = 20


class Tile(NamedTuple):
    """Names one look of a card: its version, and what can change without that."""

    id: str
    version: int
    step: str
    asks: bool
    subcards: tuple[int, int] | None


@dataclass(frozen=True)
class Column:
    status: Status
    count: int
    tiles: list[Tile]

    @property
    def not_shown(self) -> int:
        return max(0, self.count - len(self.tiles))

    @property
    def next_size(self) -> int:
        return len(self.tiles) + 2 * SCREENFUL


def columns(board: str, lane: str, sizes: Mapping[str, int], *, archived: bool = False) -> list[Column]:
    """`sizes` says how many cards to show, for the statuses that want more than a screenful."""
    statuses = [status for status in Status if archived or status != Status.ARCHIVED]
    cards = Card.objects.filter(board=board, lane=lane)
    counts = dict(cards.filter(status__in=statuses).values_list("status").annotate(cards=Count("*")))
    in_order = cards.order_by("-priority", "created_at").values_list("id", "version")
    shown = {
        status: list(
            (in_order.order_by("-moved_at") if status == Status.ARCHIVED else in_order).filter(status=status)[
                : sizes.get(status, SCREENFUL)
            ]
        )
        for status in statuses
    }
    steps = dict(Run.objects.filter(ended_at=None).values_list("card", "step"))
    asking = set(Wormhole.objects.filter(closed_at=None).values_list("card", flat=True))
    subcards = progress(card_id for rows in shown.values() for card_id, _ in rows)
    return [
        Column(
            status,
            counts.get(status, 0),
            [Tile(key, version, steps.get(key, ""), key in asking, subcards.get(key)) for key, version in rows],
        )
        for status, rows in shown.items()
    ]


def unclaimed(board: str) -> int:
    return Card.objects.filter(board=board, lane="q", status=Status.TRIAGE, assignee=None).count()
