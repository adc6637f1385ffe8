"""As much of a board's dependency graph as one page can show."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from kanban.models import Card, Link
from kanban.prepared import prepared
from kanban.queries.views import View

MOST_CARDS = 80
_MOST_LINKS = 240
_STEPS_AROUND = 4
_FEW_CARDS = 2000

Edge = tuple[str, str]  # A parent, and its child.


@dataclass(frozen=True)
class Graph:
    links: tuple[Edge, ...]
    is_whole: bool

    @property
    def card_ids(self) -> set[str]:
        return {card_id for link in self.links for card_id in link}


def graph_of(board: str, view: View, cards_in_view: int) -> Graph:
    """The newest links that have a card of this view at either end."""
    return _bounded(_newest_links(board, view=view, from_cards=cards_in_view <= _FEW_CARDS))


@prepared
def _newest_links(board: str, *, view: View, from_cards: bool) -> QuerySet[Link, Edge]:
    cards = view.cards(board).filter(status__in=view.statuses)
    # A few cards lead quickly to their links. Among many, the newest links soon fill the page.
    if from_cards:
        links = Link.objects.filter(Q(child__in=cards) | Q(parent__in=cards))
    else:
        links = Link.objects.filter(
            Exists(cards.filter(id=OuterRef("child"))) | Exists(cards.filter(id=OuterRef("parent")))
        )
    return links.order_by("-id").values_list("parent", "child")[: _MOST_LINKS + 1]


def statuses_in_view(board: str, view: View, graph: Graph) -> dict[str, str]:
    """By id, for those of the graph's cards that pass the view's filters."""
    # Joined directly, SQLite would walk the board's cards and not look these up.
    in_view = Exists(view.cards(board).filter(id=OuterRef("id")))
    return dict(Card.objects.filter(in_view, id__in=graph.card_ids).values_list("id", "status"))


def graph_around(card_id: str) -> Graph:
    """The links within a few steps of a card, nearest first."""
    found: dict[Edge, None] = {}
    reached = {card_id}
    for _ in range(_STEPS_AROUND):
        links = Link.objects.filter(Q(parent__in=reached) | Q(child__in=reached)).order_by("id")
        found |= dict.fromkeys(links.values_list("parent", "child")[: _MOST_LINKS + 1])
        reached = {each for link in found for each in link}
        if len(reached) > MOST_CARDS:
            break
    return _bounded(list(found))


def _bounded(links: list[Edge]) -> Graph:
    cards: set[str] = set()
    kept = []
    for link in links[:_MOST_LINKS]:
        if len(cards.union(link)) <= MOST_CARDS:
            cards.update(link)
            kept.append(link)
    return Graph(tuple(kept), len(kept) == len(links))
