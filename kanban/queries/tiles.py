"""What a card shows at a glance, read for many cards in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Left

from kanban.lifecycle.graph import releases
from kanban.lifecycle.results import says_fail
from kanban.models import Card, Link, Run, Status, Wormhole
from kanban.models.card import FINISHED, CrewStep
from kanban.prepared import among, prepared
from kanban.queries.subcards import progress
from kanban.queries.waiting import for_a_slot
from kanban.teams.verdicts import PASS

_GIST = 160


class Spend(NamedTuple):
    known: Decimal | None
    is_whole: bool  # False when some run's cost is unknown.


class Tile(NamedTuple):
    """All that a tile shows, so that two equal ones look the same."""

    id: str
    title: str
    status: str
    owner: str | None
    tenant: str | None
    priority: int
    created_at: datetime
    gist: str
    until: datetime | None
    stuck: bool
    asks: bool
    subcards: tuple[int, int] | None
    failed_gates: int
    failed_verdict: bool
    passed_qa: bool
    shipped: bool | None  # Of a finished Build card.
    cancelled: bool
    unmerged: bool
    spend: Spend | None


class _Note(NamedTuple):
    text: str
    until: datetime | None = None
    stuck: bool = False


_live_steps = prepared(lambda: Run.objects.filter(ended_at=None).order_by().values_list("card", "step"))
_asking = prepared(lambda: Wormhole.objects.filter(closed_at=None).order_by().values_list("card", flat=True))


@prepared
def _rows(card_ids: Collection[str]) -> QuerySet[Card, Any]:
    cards = Card.objects.filter(id__in=card_ids).annotate(why=Left("reason", _GIST), verdict=KT("metadata__verdict"))
    return cards.values_list(
        *("id", "title", "status", "assignee", "tenant", "priority", "created_at", "why", "wakes_at"),
        *("not_before", "rounds", "verdict", "cancelled", "has_changes", "commit", "merged_commit"),
        *("crew_step", "shipped_at"),
        named=True,
    )


@prepared
def _links_to(card_ids: Collection[str]) -> QuerySet[Link]:
    links = Link.objects.filter(among("child", card_ids)).exclude(parent__status__in=FINISHED, parent__cancelled=False)
    needed = ("parent__title", "parent__status", "parent__cancelled", "parent__under", "child__reviews")
    return links.select_related("parent", "child").only(*needed).order_by("id")


@prepared
def _costs(card_ids: Collection[str]) -> QuerySet[Run, Any]:
    # A run with no engine only took the card through its gates, and cost nothing.
    runs = Run.objects.filter(among("card", card_ids)).exclude(engine="").order_by().values_list("card")
    return runs.annotate(known=Sum("cost"), unknown=Count("id", filter=Q(cost=None)))


def tiles(card_ids: Collection[str]) -> dict[str, Tile]:
    rows = _rows(card_ids)
    ready = {row.id: row.not_before for row in rows if row.status == Status.READY}
    # A tile has room for the cause, but not for the command that would end it.
    notes = {
        key: _Note(wait.reason.split(" `cockpit")[0][:_GIST], wait.until, wait.endless)
        for key, wait in for_a_slot(ready).items()
    }
    notes |= _parents_awaited([row.id for row in rows if row.status == Status.TODO])
    steps = dict(_live_steps())
    notes |= {row.id: _Note(steps.get(row.id, "")[:_GIST]) for row in rows if row.status == Status.RUNNING}
    asking = set(_asking())
    subcards = progress(card_ids)
    spends = {key: Spend(known, not unknown) for key, known, unknown in _costs(card_ids)}
    return {
        row.id: Tile(
            *(row.id, row.title, row.status, row.assignee, row.tenant, row.priority, row.created_at),
            *notes.get(row.id, _Note(row.why, row.wakes_at)),
            asks=row.id in asking,
            subcards=subcards.get(row.id),
            failed_gates=0 if row.status in FINISHED or row.status == Status.REVIEW else row.rounds,
            failed_verdict=row.status in FINISHED and says_fail({"verdict": row.verdict}),
            passed_qa=row.crew_step == CrewStep.QA and row.status in FINISHED and row.verdict == PASS,
            shipped=bool(row.shipped_at) if row.crew_step == CrewStep.BUILD and row.status in FINISHED else None,
            cancelled=row.cancelled,
            unmerged=row.status == Status.DONE and row.has_changes and row.commit != row.merged_commit,
            spend=spends.get(row.id),
        )
        for row in rows
    }


def _parents_awaited(card_ids: list[str]) -> dict[str, _Note]:
    unmet = defaultdict(list)
    for link in _links_to(card_ids):
        if not releases(link.parent, link.child):
            unmet[link.child_id].append(link.parent)
    return {card_id: _waiting_for(parents) for card_id, parents in unmet.items()}


def _waiting_for(parents: list[Card]) -> _Note:
    if discarded := next((parent for parent in parents if parent.cancelled), None):
        return _Note(f"Its parent was discarded: {discarded.title}"[:_GIST], stuck=True)
    several = f" {len(parents)} cards, such as" if len(parents) > 1 else ""
    return _Note(f"Waits for{several} “{parents[0].title[:100]}”")
