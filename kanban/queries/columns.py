"""A board's cards in columns, by status or by owner. The number of queries is bounded, whatever the board holds."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from django.db.models import Case, Count, Q, QuerySet, When

from kanban.errors import UsageError
from kanban.models import Card, Stage, Status
from kanban.prepared import prepared_for_each
from kanban.queries.views import NOBODY, View

SCREENFUL = 15
# Further owners' columns start empty, and load when they are scrolled to.
_OWNERS_AT_FIRST = 10
# Under an owner, the work at hand comes first.
_AT_HAND = (Status.RUNNING, Status.WITH_HUMAN, Status.BLOCKED, Status.REVIEW, Status.READY)
_BY_URGENCY = (*_AT_HAND, *(status for status in Status if status not in _AT_HAND))
_POOL = View(filters=frozenset({("status", Status.TRIAGE), ("owner", NOBODY)}))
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
    """Of one status, one owner or one stage."""

    board: str
    view: View
    counts: dict[Status, int]
    status: Status | None = None
    owner: str = ""
    stage: Stage | None = None
    without: frozenset[str] = frozenset()  # Cards that are shown elsewhere, and not counted.

    @property
    def key(self) -> str:
        if self.stage:
            return f"in-{self.stage.id}"
        return self.status.value if self.status else f"of-{self.owner}"

    @property
    def alone(self) -> View:
        """The view that holds its cards and no others."""
        if not (self.status or (self.stage and self.stage.statuses)):
            return self.view
        others = {each for each in self.view.filters if each[0] != "status"}
        return replace(
            self.view, filters=frozenset(others | {("status", each.value) for each in self.counts}), archived=False
        )

    @property
    def count(self) -> int:
        return sum(self.counts.values())

    def page(self, size: int, after: Place | None = None) -> tuple[list[Place], bool]:
        """With whether more cards follow."""
        if not size or not self.count:
            return [], bool(self.count)
        statuses = tuple(self._statuses_needed(size, after))
        asked = (self.board, self.view, statuses, self.status == Status.ARCHIVED, size + 1 + len(self.without))
        rows = _places(*asked, after) if after else _first_places(*asked)
        places = [Place(*row) for row in rows if row[3] not in self.without]
        return places[:size], len(places) > size

    def _statuses_needed(self, size: int, after: Place | None) -> list[Status]:
        """Only those that the page can reach, as cards of several statuses have to be sorted."""
        needed, found = [], 0
        for status in _BY_URGENCY[_BY_URGENCY.index(Status(after.status)) if after else 0 :]:
            if self.counts.get(status) and found <= size:
                needed.append(status)
                found += 0 if after and after.status == status else self.counts[status]
        return needed


def _places(
    board: str, view: View, statuses: tuple[Status, ...], newest_first: bool, size: int, after: Place | None = None
) -> QuerySet[Card, Any]:
    """Archived cards read best newest first, and all others in the order in which they would run."""
    order = ("-moved_at", "id") if newest_first else ("-priority", "created_at", "id")
    rank = [Case(*(When(status=each, then=index) for index, each in enumerate(statuses)))] * (len(statuses) > 1)
    cards = view.cards(board).filter(status__in=statuses).order_by(*rank, *order)
    if after:
        cards = cards.filter(_later(after, newest_first) | ~Q(status=after.status))
    return cards.values_list("status", "priority", "moved_at" if newest_first else "created_at", "id")[:size]


_first_places = prepared_for_each(_places)


@prepared_for_each
def _counts(board: str, view: View, *fields: str) -> QuerySet[Card, Any]:
    return view.cards(board).filter(status__in=view.statuses).values_list(*fields).annotate(cards=Count("*"))


def _later(place: Place, newest_first: bool) -> Q:
    if newest_first:
        return Q(moved_at__lt=place.time) | Q(moved_at=place.time, id__gt=place.id)
    younger = Q(created_at__gt=place.time) | Q(created_at=place.time, id__gt=place.id)
    return Q(priority__lt=place.priority) | (Q(priority=place.priority) & younger)


def by_status(board: str, view: View) -> list[Column]:
    counts = dict(_counts(board, view, "status"))
    return [Column(board, view, {each: counts.get(each, 0)}, each) for each in view.statuses]


def leaving_out(columns: Sequence[Column], statuses: Mapping[str, str]) -> list[Column]:
    """Columns by status, less these of their cards, whose statuses are given by id."""
    kept = []
    for column in columns:
        gone = frozenset(card_id for card_id, status in statuses.items() if status == column.status)
        counts = {status: max(0, count - len(gone)) for status, count in column.counts.items()}
        kept.append(replace(column, counts=counts, without=gone))
    return kept


def by_owner(board: str, view: View) -> list[Column]:
    """Owners with cards, by name, and then the cards of nobody."""
    cells = _counts(board, view, "status", "assignee")
    counts: dict[str, dict[Status, int]] = defaultdict(dict)
    for status, owner, count in sorted(cells, key=lambda cell: _BY_URGENCY.index(Status(cell[0]))):
        counts[owner or NOBODY][Status(status)] = count
    owners = sorted(counts, key=lambda owner: (owner == NOBODY, owner))
    return [Column(board, view.narrowed("owner", owner), counts[owner], owner=owner) for owner in owners]


def first_sizes(columns: Sequence[Column], screenful: int) -> dict[str, int]:
    return {column.key: screenful * (index < _OWNERS_AT_FIRST) for index, column in enumerate(columns)}


@prepared_for_each
def priorities(board: str, view: View) -> QuerySet[Card, int]:
    """Those in use."""
    cards = Card.objects.filter(board=board, lane=view.lane, status__in=view.statuses)
    return cards.values_list("priority", flat=True).distinct()


def unclaimed(board: str) -> int:
    return sum(count for _, count in _counts(board, _POOL, "status"))
