"""Which card runs next, and why the others wait."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from kanban.dispatch import health
from kanban.models import Board, Card, Machine
from kanban.queries.waiting import stranded_cards, waits
from profiles.models import Profile
from tests.support.board import fresh


def why(card):
    return waits([fresh(card)])[card.id]


def order_of_work(board):
    titles = []
    while run := board.claim():
        titles.append(board.complete(run).title)
    return titles


def test_a_higher_priority_runs_first_then_the_older_card(board):
    for title, priority in (("low", -1), ("old", 0), ("new", 0), ("urgent", 5)):
        board.card(title, assignee="builder", priority=priority)
    assert order_of_work(board) == ["urgent", "old", "new", "low"]


def test_a_busy_board_does_not_starve_another(board):
    board.do("create-board", slug="side")
    for title in ("a", "b", "c"):
        board.card(title, assignee="builder")
    board.card("side", assignee="builder", board="side")
    assert order_of_work(board) == ["a", "side", "b", "c"]


def test_a_busy_profile_does_not_starve_another(board):
    for title in ("a", "b", "c"):
        board.card(title, assignee="writer")
    board.card("other", assignee="builder")
    assert order_of_work(board) == ["a", "other", "b", "c"]


def test_triage_never_runs_and_four_runs_fill_a_machine(board):
    board.card(assignee="builder", triage=True)
    cards = [board.card(assignee="builder") for _ in range(5)]
    assert [board.claim().card for _ in range(4)] == cards[:4]
    assert board.claim() is None
    assert "This machine is at its limit of 4 runs" in why(cards[4]).reason


@pytest.mark.parametrize(
    ("slot", "reason"),
    [
        ("profile", "builder is at its limit of 1 run at once"),
        ("board", "Board main is at its limit of 1 run at once"),
        ("lock", "holds the lock production"),
        ("folder", "is working in"),
        ("subfolder", "is working in"),
    ],
)
def test_a_taken_slot_holds_its_cards_says_so_and_lets_others_pass(board, tmp_path, slot, reason):
    board.do("create-board", slug="side")
    Profile.objects.filter(name="builder").update(max_running=1 if slot == "profile" else None)
    Board.objects.filter(slug="main").update(max_running=1 if slot == "board" else None)
    shares = {"lock": {"locks": ["production"]}, "folder": {"workspace": f"dir:{tmp_path}/a"}}
    run = board.running(**shares.get(slot.removeprefix("sub"), {}))
    held = board.card(
        assignee="builder", priority=9, **(shares | {"subfolder": {"workspace": f"dir:{tmp_path}/a/b"}}).get(slot, {})
    )
    other = board.card(assignee="writer", board="side", workspace=f"dir:{tmp_path}/ab", locks=["staging"])
    assert (board.claim().card, board.claim()) == (other, None)
    assert reason in why(held).reason
    board.complete(run)
    assert board.claim().card == held


@pytest.mark.parametrize(("scope", "reason"), [("main", "Board main is paused"), (None, "Everything is paused")])
def test_a_pause_starts_nothing_and_lets_live_runs_finish(board, scope, reason):
    run, card = board.running(), board.card(assignee="builder")
    board.do("pause", board=scope)
    assert board.claim() is None
    assert reason in why(card).reason
    assert board.complete(run).status == "done"
    board.do("resume", board=scope)
    assert board.claim().card == card


@pytest.mark.parametrize(
    "verbs",
    [
        [("block", {"reason": "Stop"}), ("unblock", {})],
        [("park", {}), ("promote", {})],
        [("handoff", {"to": "writer"})],
        [("reclaim", {})],
    ],
)
def test_nothing_starts_on_a_card_until_its_stopped_run_is_dead(board, verbs):
    run = board.running()
    for verb, values in verbs:
        board.do(verb, run.card, **values)
    assert board.claim() is None
    assert why(run.card).reason == "Its last run is still being stopped."
    board.settle(run)
    assert board.claim().card == run.card


def test_a_wait_that_can_never_end_is_found_with_its_way_out(board):
    parent = board.card()
    child = board.card(assignee="builder", parents=[parent.id])
    grandchild = board.card(assignee="builder", parents=[child.id])
    assert (why(child).reason, why(grandchild).endless) == (f"It waits for {parent.id} (triage).", False)
    board.do("discard", parent)
    assert stranded_cards() == [child]
    assert why(child).endless
    assert f"unlink {parent.id} {child.id}" in why(child).reason
    assert why(grandchild).endless
    board.do("unlink", parent_id=parent.id, child_id=child.id)
    assert not why(grandchild).endless
    assert board.claim().card == child


def test_a_profile_that_lost_its_engine_is_named(board):
    card = board.card(assignee="builder")
    Profile.objects.filter(name="builder").update(engine="")
    assert board.claim() is None
    assert why(card).endless
    assert "builder has no engine" in why(card).reason


def test_a_ready_card_says_when_the_dispatcher_is_down(board):
    card = board.card(assignee="builder")
    assert (health.trouble(), why(card).reason) == ("", "It is about to start.")
    Machine.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    assert "dispatcher is down" in why(card).reason


def test_a_claim_takes_no_more_queries_when_many_cards_wait(board):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert board.claim()
        return len(captured)

    for _ in range(4):
        board.card(assignee="builder")
    board.claim()
    few = queries()
    Card.objects.bulk_create(
        Card(board=board.board, title="More", status="ready", assignee_id="builder") for _ in range(500)
    )
    assert queries() == few


def test_looking_again_at_the_same_holds_compiles_no_query(board, monkeypatch):
    board.running(locks=["ledger"])
    waiting = board.card(assignee="builder", locks=["ledger"])
    assert board.claim() is None and "holds the lock ledger" in why(waiting).reason
    monkeypatch.setattr("kanban.prepared._Statement", None)
    assert board.claim() is None and "holds the lock ledger" in why(waiting).reason
