"""All that a tenant may see. A field that is not in these classes cannot reach their pages or their socket."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet

from kanban.models import Card, Status
from kanban.models.card import FINISHED
from kanban.queries.workbench import STEP_OF_A_REVIEW
from profiles.models import Tenant

SHOWN = 50
NEUTRAL_TITLE = "Supporting work"

# Work reads as delivered only once a founder has finalized it.
STAGES: dict[str, tuple[Status, ...]] = {
    "In progress": (Status.RUNNING, Status.WITH_HUMAN),
    "In review": (Status.REVIEW, Status.DONE),
    "On hold": (Status.BLOCKED,),
    "Planned": (Status.TRIAGE, Status.TODO, Status.READY, Status.SCHEDULED),
    "Delivered": (Status.ARCHIVED,),
}
_CARD_ID = re.compile(r"t_[0-9a-f]{8}", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    title: str
    requested_at: datetime
    delivered_at: datetime | None
    steps_done: int
    steps: int


@dataclass(frozen=True)
class Stage:
    name: str
    count: int
    items: tuple[Item, ...]

    @property
    def not_shown(self) -> int:
        return self.count - len(self.items)


@dataclass(frozen=True)
class Portal:
    name: str
    stages: tuple[Stage, ...]

    @property
    def total(self) -> int:
        return sum(stage.count for stage in self.stages)

    @property
    def delivered(self) -> int:
        return self.stages[-1].count


def portal(tenant: str, *, board: str | None = None, lane: str | None = None) -> Portal:
    visible = Card.objects.filter(tenant=tenant, board__private=False, board__archived=False, cancelled=False)
    cards = visible.filter(**{name: value for name, value in (("board", board), ("lane", lane)) if value})
    counts = Counter(dict(cards.values_list("status").annotate(Count("id"))))
    rows = {name: _newest(cards, statuses) for name, statuses in STAGES.items()}
    steps = _steps(tenant, [card.id for shown in rows.values() for card in shown])
    stages = (
        Stage(name, sum(counts[status] for status in STAGES[name]), tuple(_item(card, steps) for card in shown))
        for name, shown in rows.items()
    )
    return Portal(str(Tenant.objects.filter(slug=tenant).first() or ""), tuple(stages))


def _newest(cards: QuerySet[Card], statuses: tuple[Status, ...]) -> list[Card]:
    # Not by the last move, unless that was the delivery: the order would betray moves within a stage.
    newest = "-moved_at" if Status.ARCHIVED in statuses else "-created_at"
    needed = cards.only("title", "title_shared", "status", "created_at", "moved_at")
    return list(needed.filter(status__in=statuses).order_by("-title_shared", newest, "id")[:SHOWN])


def _steps(tenant: str, card_ids: list[str]) -> dict[str, tuple[int, int]]:
    subcards = Card.objects.filter(under__in=card_ids, cancelled=False).exclude(STEP_OF_A_REVIEW).values_list("under")
    theirs = Q(tenant=tenant)
    counts = subcards.annotate(done=Count("id", filter=theirs & Q(status__in=FINISHED)), all=Count("id", filter=theirs))
    return {card_id: (done, total) for card_id, done, total in counts}


def _item(card: Card, steps: dict[str, tuple[int, int]]) -> Item:
    title = _CARD_ID.sub("another item", card.title) if card.title_shared else NEUTRAL_TITLE
    delivered_at = card.moved_at if card.status == Status.ARCHIVED else None
    return Item(title, card.created_at, delivered_at, *steps.get(card.id, (0, 0)))
