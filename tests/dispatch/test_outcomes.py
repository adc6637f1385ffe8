"""How a run that gave no result is settled: retries, failover, cooldowns and shared faults."""

from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.dispatch.settle import Fault, settle
from kanban.models import Board, Budget, Card, Scope, Wormhole
from kanban.queries.context import context_for
from kanban.queries.waiting import waits
from profiles.models import Cooldown, Fallback, Profile
from tests.support.board import fresh
from tests.support.invariants import check_invariants, everything


@pytest.fixture(autouse=True)
def invariants_hold(board):
    yield
    check_invariants()


@pytest.fixture
def chain(board):
    """builder falls back to writer."""
    Fallback.objects.create(profile_id="builder", lender_id="writer")


def after_the_backoff(board):
    Card.objects.update(not_before=None)
    return board.claim()


def test_an_attempt_is_counted_when_it_is_claimed(board):
    assert fresh(board.running().card).attempts == 1


@pytest.mark.parametrize("failure", ["crashed", "timed_out", "stale", "denied", "protocol_violation"])
def test_a_failure_backs_off_and_a_second_gives_up(board, failure):
    card = board.settle(board.running(), failure=failure, error="It broke")
    assert (card.status, board.claim()) == ("ready", None)
    assert waits([card])[card.id].until == card.not_before > timezone.now()
    card = board.settle(after_the_backoff(board), failure=failure, error="It broke")
    question = card.open_wormhole.questions.get()
    assert (card.status, question.kind, card.events.last().kind) == ("blocked", "gave_up", "gave_up")
    assert "It broke" in question.text


@pytest.mark.parametrize(
    ("answer", "expected"),
    [({}, ("ready", "builder")), ({"to": "writer"}, ("ready", "writer")), ({"discard": True}, ("archived", "builder"))],
)
def test_giving_up_offers_retry_another_profile_or_discard(board, answer, expected):
    card = board.settle(board.running(max_retries=1), failure="crashed")
    board.do("collapse", card, **answer)
    assert (fresh(card).status, fresh(card).assignee_id) == expected


def test_a_run_is_settled_once(board):
    run = board.running()
    board.settle(run, failure="crashed")
    before = everything()
    settle(run.id)
    assert everything() == before


def test_quota_costs_no_attempt_and_cools_every_profile_on_the_account(board):
    Profile.objects.create(name="twin", engine="command", command="builder")
    reset = timezone.now() + timedelta(hours=3)
    card = board.settle(board.running(max_retries=1), failure="rate_limited", resets_at=reset)
    twin, other = board.card(assignee="twin"), board.card(assignee="writer")
    assert (card.status, card.attempts) == ("ready", 0)
    assert (board.claim().card, board.claim()) == (other, None)
    assert waits([twin])[twin.id].until == reset
    Cooldown.objects.update(until=timezone.now())
    assert board.claim().card == card


def test_a_night_of_waiting_for_quota_trips_no_cap(board):
    Board.objects.update(max_card_runs=2)
    card = board.card(assignee="builder")
    for _ in range(5):
        board.settle(board.claim(), failure="rate_limited")
        Cooldown.objects.all().delete()
    assert fresh(card).status == "ready"


@pytest.mark.parametrize("failure", ["rate_limited", "crashed", "sign_in_failed", "spawn_failed"])
def test_the_fallback_takes_over_at_once_and_lends_only_its_engine(board, chain, failure):
    board.settle(board.running(), failure=failure, error="It stopped", changed_files=["app.py"])
    run = board.claim()
    assert (run.profile, run.lender, run.card.assignee_id, run.card.attempts) == ("builder", "writer", "builder", 1)
    context = context_for(run.card)
    assert "> It stopped" in context
    assert "> app.py" in context


def test_one_pass_through_the_chain_is_one_attempt(board, chain):
    card, lenders = board.card(assignee="builder"), []
    while run := after_the_backoff(board):
        lenders.append(run.lender)
        board.settle(run, failure="crashed")
    assert (lenders, fresh(card).status) == (["builder", "writer"] * 2, "blocked")


def test_with_every_engine_out_the_card_waits_for_the_first_reset(board, chain):
    card, soon = board.card(assignee="builder"), timezone.now() + timedelta(hours=1)
    for reset in (soon + timedelta(hours=4), soon):
        board.settle(board.claim(), failure="rate_limited", resets_at=reset)
    wait = waits([fresh(card)])[card.id]
    assert (board.claim(), wait.reason, wait.until) == (None, "Every engine of builder is out of quota.", soon)


@pytest.mark.parametrize(
    "ending",
    [{"failure": "sign_in_failed"}, {"fault": Fault("Setup fails.", Scope.WORKTREES, "main")}],
    ids=["sign-in", "setup"],
)
def test_a_shared_fault_spends_no_attempts_and_holds_its_cards_under_one_wormhole(board, ending):
    Board.objects.update(repository="/repository")
    runs = [board.running(workspace="worktree", max_retries=1) for _ in range(2)]
    waiting = board.card(assignee="builder", workspace="worktree")
    for run in runs:
        assert board.settle(run, **ending).attempts == 0
    unaffected = board.card(assignee="writer")
    assert (board.claim().card, board.claim()) == (unaffected, None)
    assert f"Held by the wormhole on {runs[0].card_id}" in waits([waiting])[waiting.id].reason
    board.do("collapse", Wormhole.objects.get().card)
    assert {board.claim().card for _ in range(3)} == {runs[0].card, runs[1].card, waiting}


def test_a_result_outlives_a_fault_in_settling_it(board):
    run = board.running()
    board.do("solve", run.card, actor=run, summary="Shipped")
    assert board.settle(run, Fault("The repository has moved.")).status == "blocked"
    board.do("collapse", run.card)
    check = board.claim()
    assert check.engine == ""
    assert (board.settle(check).status, fresh(run.card).summary) == ("done", "Shipped")


@pytest.mark.parametrize(
    ("measure", "amount", "used"),
    [
        ("tokens", 1000, {"input_tokens": 600}),
        ("seconds", 60, {"seconds": 40}),
        ("runs", 2, {}),
        ("dollars", 1, {"cost": 0.6}),
    ],
)
def test_a_spent_budget_opens_one_wormhole_in_any_measure(board, measure, amount, used):
    Budget.objects.create(profile_id="builder", measure=measure, period="day", amount=amount)
    for _ in range(6):
        board.card(assignee="builder")
    for done in (2, 4):
        while run := board.claim():
            board.complete(run, **used)
        assert Card.objects.filter(status="done").count() == done
        board.do("collapse", Wormhole.objects.get(closed_at=None).card)
