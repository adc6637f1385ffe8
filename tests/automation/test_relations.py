import pytest

from kanban.errors import RefusalError
from kanban.models import Relation
from kanban.queries.context import context_for
from tests.support.board import fresh


def test_a_relation_reads_from_both_ends_and_holds_nothing_up(board):
    first, second = board.card(), board.card(assignee="builder")
    board.do("relate", card_id=first.id, other_id=second.id)
    board.do("relate", card_id=second.id, other_id=first.id)
    assert (Relation.objects.count(), fresh(second).status) == (1, "ready")
    assert [board.do("show", card).data["related"] for card in (first, second)] == [[second.id], [first.id]]
    board.do("unrelate", card_id=second.id, other_id=first.id)
    with pytest.raises(RefusalError, match="not related"):
        board.do("unrelate", card_id=second.id, other_id=first.id)
    with pytest.raises(RefusalError, match="itself"):
        board.do("relate", card_id=first.id, other_id=first.id)


def test_a_tickets_fields_reach_its_run_and_show(board):
    card = board.card(assignee="builder", wanted="A CSV file", source="The help desk")
    board.do("edit", card, context="They use Excel")
    for text in (context_for(fresh(card)), board.do("show", card).text):
        assert all(words in text for words in ("A CSV file", "The help desk", "They use Excel"))
