"""A board's cards in columns, by status or by owner. The number of queries is bounded, whatever the board holds."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from django.db.models import Case, Count, Q, QuerySet, When

from kanban.errors import UsageError
from kanban.models import Card, Status
from kanban.queries.views import NOBODY, View, named

SCREENFUL = 15
# Further owners' columns start empty, and load when they are scrolled to.
_OWNERS_AT_FIRST = 10
# Under an owner, the work at hand comes first.
_AT_HAND = (Status.RUNNING, Status.WITH_HUMAN, Status.BLOCKED, Status.REVIEW, Status.READY)
_BY_URGENCY = (*_AT_HAND, *(status for status in Status if status not in _AT_HAND))
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


class Place(NamedTuple):
    """Where a card stands in its column. Paging from it skips and repeats nothing, even if that card has left."""

    status: str
    priority: int
    time: datetime
    id: str

    def __str__(self) -> str:
        return f"{self.status}.{self.priority}.{(self.time - _EPOCH) // _TICK}.{self.id}"

    @classmethod
    def read(cls, text: str) -> Self:
        found = re.fullmatch(r"([a-z_]+)\.(-?[0-9]{1,10})\.(-?[0-9]{1,16})\.(\w{1,40})", text)
        if not found or found[1] not in Status.values:
            raise UsageError(f"{text[:70]!r} is not a place in a column. Remove `after` from the address.")
        return cls(found[1], int(found[2]), _EPOCH + int(found[3]) * _TICK, found[4])


@dataclass(frozen=True)
class Column:
    """Of one status, or of one owner."""

    cards: QuerySet[Card]
    counts: dict[Status, int]
    status: Status | None = None
    owner: str = ""

    @property
    def key(self) -> str:
        return self.status.value if self.status else f"of-{self.owner}"

    @property
    def count(self) -> int:
        return sum(self.counts.values())

    def page(self, size: int, after: Place | None = None) -> tuple[list[Place], bool]:
        """With whether more cards follow."""
        if not size or not self.count:
            return [], bool(self.count)
        statuses = self._statuses_needed(size, after)
        # Archived cards read best newest first, and all others in the order in which they would run.
        newest_first = self.status == Status.ARCHIVED
        order = ("-moved_at", "id") if newest_first else ("-priority", "created_at", "id")
        rank = [Case(*(When(status=each, then=index) for index, each in enumerate(statuses)))] * (len(statuses) > 1)
        cards = self.cards.filter(status__in=statuses).order_by(*rank, *order)
        if after:
            cards = cards.filter(_later(after, newest_first) | ~Q(status=after.status))
        rows = cards.values_list("status", "priority", "moved_at" if newest_first else "created_at", "id")[: size + 1]
        places = [Place(*row) for row in rows]
        return places[:size], len(places) > size

    def _statuses_needed(self, size: int, after: Place | None) -> list[Status]:
        """Only those that the page can reach, as cards of several statuses have to be sorted."""
        needed, found = [], 0
        for status in _BY_URGENCY[_BY_URGENCY.index(Status(after.status)) if after else 0 :]:
            if self.counts.get(status) and found <= size:
                needed.append(status)
                found += 0 if after and after.status == status else self.counts[status]
        return needed


def _later(place: Place, newest_first: bool) -> Q:
    if newest_first:
        return Q(moved_at__lt=place.time) | Q(moved_at=place.time, id__gt=place.id)
    younger = Q(created_at__gt=place.time) | Q(created_at=place.time, id__gt=place.id)
    return Q(priority__lt=place.priority) | (Q(priority=place.priority) & younger)


def by_status(board: str, view: View, *, without: Mapping[str, str] | None = None) -> list[Column]:
    """`without` holds the statuses of matching cards to leave out, by id."""
    cards = view.cards(board)
    counts = dict(cards.filter(status__in=view.statuses).values_list("status").annotate(cards=Count("*")))
    left_out = list((without or {}).values())
    cards = cards.exclude(id__in=without) if without else cards
    return [Column(cards, {each: max(0, counts.get(each, 0) - left_out.count(each))}, each) for each in view.statuses]


def by_owner(board: str, view: View) -> list[Column]:
    """Owners with cards, by name, and then the cards of nobody."""
    cards = view.cards(board)
    cells = cards.filter(status__in=view.statuses).values_list("status", "assignee").annotate(cards=Count("*"))
    counts: dict[str, dict[Status, int]] = defaultdict(dict)
    for status, owner, count in sorted(cells, key=lambda cell: _BY_URGENCY.index(Status(cell[0]))):
        counts[owner or NOBODY][Status(status)] = count
    owners = sorted(counts, key=lambda owner: (owner == NOBODY, owner))
    return [Column(cards.filter(named("assignee", [owner])), counts[owner], owner=owner) for owner in owners]


def first_sizes(columns: Sequence[Column], screenful: int) -> dict[str, int]:
    return {column.key: screenful * (index < _OWNERS_AT_FIRST) for index, column in enumerate(columns)}


def priorities(board: str, view: View) -> list[int]:
    """Those in use, highest first."""
    cards = Card.objects.filter(board=board, lane=view.lane, status__in=view.statuses)
    return sorted(cards.values_list("priority", flat=True).distinct(), reverse=True)


def unclaimed(board: str) -> int:
    return Card.objects.filter(board=board, lane="q", status=Status.TRIAGE, assignee=None).count()
