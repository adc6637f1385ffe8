from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.models import Card
from kanban.prepared import among, prepared, prepared_for_ids


def test_a_prepared_query_gives_what_the_queryset_would_for_each_argument(board):
    def build(owner, since):
        return Card.objects.filter(assignee=owner, created_at__gt=since).select_related("board").order_by("created_at")

    fetch, yesterday = prepared(build), timezone.now() - timedelta(days=1)
    cards = [board.card(assignee=name, input={"a": [1]}) for name in ("builder", "writer", "builder")]
    assert fetch("builder", yesterday) == [cards[0], cards[2]]
    assert fetch("builder", timezone.now()) == []
    (found,) = fetch("writer", yesterday)
    assert (found.input, found.created_at, found.board.name) == ({"a": [1]}, cards[1].created_at, "Main")


def test_a_lookup_that_would_lose_its_argument_is_an_error_and_not_an_empty_result(board):
    card = board.card(assignee="builder")
    with pytest.raises(TypeError, match="among"):
        prepared_for_ids(lambda names: Card.objects.filter(assignee__in=names))(["builder"])
    assert prepared_for_ids(lambda names: Card.objects.filter(among("assignee", names)))(["builder"]) == [card]
