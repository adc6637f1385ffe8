"""What a report reads, in a number of queries that does not grow with its cards."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import Count, F, QuerySet

from kanban.models import Attachment, Card, Link, Question, Run, Status, Wormhole
from kanban.prepared import among, prepared, prepared_for_each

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


def in_turn(cards: QuerySet[Card]) -> QuerySet[Card]:
    return cards.order_by("-priority", "created_at")


def cards_of(slug: str) -> QuerySet[Card]:
    return Card.objects.filter(board=slug).only(*_READ)


_top = prepared_for_each(lambda slug, status, limit: in_turn(cards_of(slug).filter(status=status))[:limit])
_count = prepared(
    lambda slug, status: Card.objects.filter(board=slug, status=status).values_list("status").annotate(Count("status"))
)
unmerged = prepared(
    lambda slug: in_turn(
        cards_of(slug)
        .filter(status=Status.DONE, has_changes=True, lane="q", reworks=None)
        .exclude(merged_commit=F("commit"))
    )
)
stranded = prepared(
    lambda slug: in_turn(cards_of(slug).filter(status=Status.TODO, parent_links__parent__cancelled=True).distinct())
)
_open_wormholes = prepared(
    lambda: Wormhole.objects.filter(closed_at=None).values_list("card", "card__board", "card__status")
)


def asking(slug: str) -> list[Card]:
    """From the wormholes' side: joined to a board, SQLite would walk all of its cards."""
    ids = [card for card, board, status in _open_wormholes() if board == slug and status != Status.BLOCKED]
    return list(in_turn(Card.objects.filter(id__in=ids).only(*_READ)))


def first_in(slug: str, status: Status, limit: int) -> tuple[list[Card], int]:
    shown = _top(slug, status, limit)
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
review_cards = _by_card(lambda ids: Card.objects.filter(among("reviews", ids)).values_list("reviews", "id", "status"))


open_kinds = prepared(
    lambda ids: Question.objects.filter(among("wormhole__card", ids), wormhole__closed_at=None).values_list(
        "wormhole__card", "kind"
    )
)
