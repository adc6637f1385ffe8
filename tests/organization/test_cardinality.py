from itertools import product

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from kanban.errors import RefusalError
from kanban.lifecycle.creation import placed_under
from kanban.models import Card
from kanban.queries.waiting import waits
from tests.organization.support import load, role_file, write_organization
from tests.support.board import fresh

ROLES = {
    role_file("engineering-deployer"): "cardinality: global",
    role_file("engineering-migrator"): "cardinality: plural\nlocks: [production]",
    role_file("marketing-publisher"): "cardinality: plural\nlocks: [production]",
}


@pytest.fixture
def folder(board, tmp_path):
    load(board, write_organization(tmp_path / "org", ROLES))
    return tmp_path / "org"


def under(board, ticket, role):
    card = board.card(assignee=role)
    Card.objects.filter(id=card.id).update(**placed_under(ticket))
    return fresh(card)


def why(card):
    return waits([fresh(card)])[card.id].reason


def queue(board):
    return [each["id"] for each in board.do("queue", role="engineering-deployer", board="main").data["queue"]]


def test_a_global_role_runs_once_across_boards(board, folder):
    board.do("create-board", slug="shop")
    load(board, folder, slug="shop")
    run = board.running(assignee="engineering-deployer")
    others = [board.card(assignee="engineering-deployer", board=slug) for slug in ("shop", "main")]
    assert board.claim() is None
    assert {*map(why, others)} == {f"engineering-deployer works on one card at a time, and is busy with {run.card_id}."}
    assert queue(board) == [card.id for card in others]
    board.complete(run)
    assert (board.claim().card, board.claim()) == (others[0], None)


def test_a_stopped_run_keeps_its_role_busy_until_it_is_dead(board, folder):
    run = board.running(assignee="engineering-deployer")
    card = board.card(assignee="engineering-deployer")
    board.do("discard", run.card)
    assert board.claim() is None
    board.settle(run)
    assert board.claim().card == card


def test_a_worktree_role_runs_once_for_each_ticket(board, folder):
    ticket, other = board.card(), board.card()
    first, deeper = (under(board, above, "engineering-tester") for above in (ticket, under(board, ticket, None)))
    elsewhere, alone = under(board, other, "engineering-tester"), board.card(assignee="engineering-tester")
    assert [board.claim().card for _ in range(3)] == [first, elsewhere, alone]
    assert board.claim() is None
    assert f"one card of ticket {ticket.id} at a time, and is busy with {first.id}" in why(deeper)


def test_a_ticket_has_one_orchestrator_at_a_time(board, folder):
    run = board.running(assignee="studio-orchestrator")
    second, other = under(board, run.card, "studio-orchestrator"), board.card(assignee="studio-orchestrator")
    assert (board.claim().card, board.claim()) == (other, None)
    assert run.card_id in why(second)


def test_a_plural_role_runs_side_by_side(board, folder):
    ticket = board.card()
    cards = [under(board, ticket, "engineering-developer") for _ in range(3)]
    assert [board.claim().card for _ in cards] == cards


TAKERS = [{"assignee": "engineering-migrator"}, {"assignee": "marketing-publisher"}]
TAKERS.append({"assignee": "builder", "locks": ["production"]})


@pytest.mark.parametrize(("holder", "waiter"), list(product(TAKERS, repeat=2)))
def test_roles_and_cards_share_a_named_lock(board, folder, holder, waiter):
    run = board.running(**holder)
    card, free = board.card(**waiter), board.card(assignee="engineering-deployer")
    assert (board.claim().card, board.claim()) == (free, None)
    assert why(card) == f"{run.card_id} holds the lock production."
    board.complete(run)
    assert board.claim().card == card


@pytest.mark.parametrize("priorities", [(0, 0, 0, 0), (5, 5, 1, -2)])
def test_a_card_can_be_moved_to_any_place_and_the_dispatcher_keeps_to_it(board, folder, priorities):
    wanted = [board.card(assignee="engineering-deployer", priority=each).id for each in priorities]
    for old, new in [*product(range(4), repeat=2), (0, 99)]:
        wanted.insert(new, card_id := wanted.pop(old))
        assert board.do("reorder", card=card_id, position=new + 1).data["position"] == min(new, 3) + 1
        assert queue(board) == wanted
    assert [board.complete(board.claim()).id for _ in wanted] == wanted


def test_only_a_ready_card_of_a_singular_role_is_in_a_queue(board, folder):
    with pytest.raises(RefusalError, match="No singular role"):
        board.do("reorder", card=board.card(assignee="engineering-developer").id, position=1)
    with pytest.raises(RefusalError, match="only ready cards"):
        board.do("reorder", card=board.card(assignee="engineering-deployer", triage=True).id, position=1)


def test_a_board_with_no_organization_asks_about_no_role(board):
    board.running()
    with CaptureQueriesContext(connection) as queries:
        board.complete(board.running())
    assert len(queries) > 5 and not [query["sql"] for query in queries if "kanban_role" in query["sql"]]
