"""Dependencies between cards."""

from collections import defaultdict, deque

from django.db import connection

from kanban.errors import RefusalError
from kanban.models import Card, Link, Status
from kanban.models.card import FINISHED
from kanban.prepared import prepared

_parents = prepared(lambda card: Card.objects.filter(child_links__child=card).only("status", "cancelled", "under_id"))

# Every link below the first card, if the second is below it too. One query, however long the chain.
_LINKS_BELOW = """
    WITH RECURSIVE below(id) AS (
        SELECT child_id FROM kanban_link WHERE parent_id = %(top)s
        UNION SELECT child_id FROM kanban_link JOIN below ON parent_id = below.id
    )
    SELECT parent_id, child_id FROM kanban_link
    WHERE %(end)s IN (SELECT id FROM below) AND parent_id IN (SELECT id FROM below UNION SELECT %(top)s)
    ORDER BY parent_id, child_id
"""
_NAMED_AT_EACH_END = 5


def unfinished_parents(card: Card) -> list[Card]:
    return [parent for parent in _parents(card.id) if not releases(parent, card)]


def releases(parent: Card, child: Card) -> bool:
    if parent.cancelled:
        # A card that waits for its own sub-cards runs again when they are discarded too.
        return parent.under_id == child.id
    return parent.status in FINISHED or (parent.status == Status.REVIEW and child.reviews_id == parent.id)


def path_between(ancestor_id: str, descendant_id: str) -> list[str]:
    """A chain of links from one card down to the other, both included. Empty when there is none."""
    children = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(_LINKS_BELOW, {"top": ancestor_id, "end": descendant_id})
        for parent_id, child_id in cursor.fetchall():
            children[parent_id].append(child_id)
    reached_from, waiting = {ancestor_id: ""}, deque([ancestor_id])
    while waiting:
        for child_id in children[parent_id := waiting.popleft()]:
            if child_id not in reached_from:
                reached_from[child_id] = parent_id
                waiting.append(child_id)
    path = [descendant_id] if descendant_id in reached_from else []
    while path and reached_from[path[-1]]:
        path.append(reached_from[path[-1]])
    return path[::-1]


def add_link(parent: Card, child: Card) -> bool:
    """Whether the link is new."""
    if parent.board_id != child.board_id:
        raise RefusalError(
            f"{parent.id} is on board {parent.board_id} and {child.id} on {child.board_id}. Link cards of one board."
        )
    if cycle := path_between(child.id, parent.id):
        if (between := len(cycle) - 2 * _NAMED_AT_EACH_END) > 1:
            cycle[_NAMED_AT_EACH_END:-_NAMED_AT_EACH_END] = [f"{between:,} more cards"]
        raise RefusalError(
            f"That would make a dependency cycle: {' -> '.join([*cycle, child.id])}. Unlink one of those steps first."
        )
    if child.reviews_id not in (None, parent.id) and path_between(child.reviews_id or "", parent.id):
        raise RefusalError(
            f"{child.id} reviews {child.reviews_id}, which {parent.id} waits for, so neither could ever start. "
            f"Make another card to review {parent.id}."
        )
    return Link.objects.get_or_create(parent=parent, child=child)[1]
