"""What a report reads, in a number of queries that does not grow with its cards."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from django.db.models import Count, F, QuerySet

from kanban.models import Attachment, Card, Event, Lane, Link, Question, Run, Status, Wormhole
from kanban.models.card import FINISHED
from kanban.prepared import among, prepared
from kanban.queries.unindexed import unindexed
from kanban.queries.waiting import stranded_cards

_READ = (
    "title",
    "status",
    "assignee",
    "summary",
    "result",
    "metadata",
    "reason",
    "held_by_person",
    "wakes_at",
    "under",
)


def _in_turn(cards: QuerySet[Card]) -> QuerySet[Card]:
    return cards.order_by("-priority", "created_at")


def cards_of(slug: str) -> QuerySet[Card]:
    return Card.objects.filter(board=slug).only(*_READ)


_top = prepared(lambda slug, status, *, limit: _in_turn(cards_of(slug).filter(status=status))[:limit])
_count = prepared(
    lambda slug, status: Card.objects.filter(board=slug, status=status).values_list("status").annotate(Count("status"))
)
first_of = prepared(
    lambda slug, status, owner, *, limit: _in_turn(cards_of(slug).filter(status=status, assignee=owner))[:limit]
)
counts_by_owner = prepared(
    lambda slug, statuses: (
        Card.objects.filter(board=slug, lane__in=Lane.values, status__in=statuses)
        .values_list("assignee", "status")
        .annotate(n=Count("*"))
    )
)
unmerged = prepared(
    lambda slug: _in_turn(
        cards_of(slug)
        .filter(status=Status.DONE, has_changes=True, lane=Lane.FOUNDERS, reworks=None)
        .exclude(merged_commit=F("commit"))
    )
)
_with_ids = prepared(lambda ids: _in_turn(Card.objects.filter(id__in=ids).only(*_READ)))
_open_wormholes = prepared(
    lambda: Wormhole.objects.filter(closed_at=None).values_list("card", "card__board", "card__status")
)


def asking(slug: str) -> list[Card]:
    """From the wormholes' side: joined to a board, SQLite would walk all of its cards."""
    return _with_ids([card for card, board, status in _open_wormholes() if board == slug and status != Status.BLOCKED])


def stranded(slug: str) -> list[Card]:
    return _with_ids([card.id for card in stranded_cards() if card.board_id == slug])


def completed_ever(slug: str) -> QuerySet[Card]:
    return cards_of(slug).filter(status__in=FINISHED, cancelled=False)


def completed_since(slug: str, moment: datetime) -> QuerySet[Card]:
    return _completed(slug).filter(completed_at__gte=moment)


def completed_between(slug: str, after: int, through: int) -> QuerySet[Card]:
    """By event, not by time: a card that was completed while one report was being made is in the next."""
    news = Event.objects.filter(board=slug, id__gt=after, id__lte=through, kind__in=("completed", "approved"))
    return _completed(slug).filter(id__in=news.values("card"))


def _completed(slug: str) -> QuerySet[Card]:
    return Card.objects.filter(unindexed(board=slug, status__in=FINISHED), cancelled=False).only(*_READ)


def first_in(slug: str, status: Status, limit: int) -> tuple[list[Card], int]:
    shown = _top(slug, status, limit=limit)
    return shown, sum(count for _, count in _count(slug, status)) - limit if len(shown) == limit else 0


def first(cards: QuerySet[Card], limit: int) -> tuple[list[Card], int]:
    """And how many more there are."""
    shown = list(cards[:limit])
    return shown, cards.count() - limit if len(shown) == limit else 0


def _by_card(build: Callable[[Any], QuerySet[Any, Any]]) -> Callable[[Iterable[Card]], defaultdict[str, list[Any]]]:
    """One query for a whole list of cards. Each row starts with a card's id, and the rest is filed under that."""
    fetch = prepared(build)

    def grouped(cards: Iterable[Card]) -> defaultdict[str, list[Any]]:
        found = defaultdict(list)
        for card_id, *row in fetch([card.id for card in cards]):
            found[card_id].append(row)
        return found

    return grouped


artifacts = _by_card(
    lambda ids: Attachment.objects.filter(among("card", ids), is_artifact=True).values_list("card", "filename")
)
checks = _by_card(
    lambda ids: Run.objects.filter(among("card", ids), verify_passed__isnull=False).values_list(
        "card", "verify_command", "verify_passed"
    )
)
children = _by_card(
    lambda ids: Link.objects.filter(among("parent", ids)).order_by("id").values_list("parent", "child", "child__status")
)
parents = _by_card(
    lambda ids: (
        Link.objects.filter(among("child", ids))
        .order_by("id")
        .values_list("child", "parent", "parent__status", "parent__cancelled")
    )
)
questions = _by_card(
    lambda ids: (
        Question.objects.filter(among("wormhole__card", ids), wormhole__closed_at=None)
        .order_by("id")
        .values_list("wormhole__card", "kind", "text")
    )
)
review_cards = _by_card(lambda ids: Card.objects.filter(among("reviews", ids)).values_list("reviews", "id", "status"))
