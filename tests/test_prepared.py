from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from kanban.models import Card
from kanban.prepared import NOW, among, prepared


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
        prepared(lambda names: Card.objects.filter(assignee__in=names))(["builder"])
    assert prepared(lambda names: Card.objects.filter(among("assignee", names)))(["builder"]) == [card]


@pytest.mark.parametrize("count", [0, 1, 2, 3, 5])
def test_a_list_of_ids_of_any_length_finds_each_row_once(board, count):
    ids = [board.card().id for _ in range(6)]
    fetch = prepared(lambda ids: Card.objects.filter(id__in=ids).order_by("created_at").values_list("id", flat=True))
    assert fetch(ids[:count]) == ids[:count]


def test_keywords_shape_the_query_and_may_leave_nothing_to_ask(board):
    low, high = board.card(priority=1), board.card(priority=2)
    fetch = prepared(lambda slug, *, where: Card.objects.filter(where, board=slug))
    assert [fetch("main", where=each) for each in (Q(priority=1), Q(priority=2), Q(id__in=[]))] == [[low], [high], []]


def test_now_is_the_time_of_each_run_and_not_of_the_first(board):
    fetch = prepared(lambda: Card.objects.filter(created_at__lte=NOW))
    assert fetch() == []
    card = board.card()
    assert fetch() == [card]
