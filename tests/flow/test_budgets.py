"""What a budget counts, and when the work that it held goes on."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from kanban.jobs.runner import run_job
from kanban.models import Allowance, Card, Conversation, Job, Run
from kanban.queries.context import context_for
from kanban.queries.usage import totals_of
from tests.support.board import fresh


def hold(board, period="day"):
    """A card that is blocked by a spent budget of one run."""
    board.do("budget", measure="runs", amount="1", period=period)
    board.complete(board.running())
    Run.objects.update(started_at=timezone.now())
    card = board.card(assignee="builder")
    assert board.claim() is None and fresh(card).status == "blocked"
    return card


@pytest.fixture
def set_clock(monkeypatch):
    return lambda *moment: monkeypatch.setattr(timezone, "now", lambda: datetime(*moment, tzinfo=UTC))


@pytest.mark.parametrize(
    ("period", "now", "renewal"),
    [
        ("day", (2040, 3, 9, 23), (2040, 3, 10)),
        ("month", (2040, 2, 1), (2040, 3, 1)),
        ("month", (2040, 12, 31), (2041, 1, 1)),
    ],
)
def test_work_goes_on_by_itself_when_the_budgets_period_ends(board, set_clock, period, now, renewal):
    set_clock(*now)
    card, job = hold(board, period), Job.objects.get(kind="renew_budget")
    assert job.due_at == datetime(*renewal, tzinfo=UTC)
    assert f"work goes on at {job.due_at:%F} 00:00 UTC" in fresh(card).reason
    Card.objects.filter(id=card.id).update(attempts=1)

    set_clock(*renewal)
    run_job(job)

    assert (fresh(card).open_wormhole, fresh(card).attempts) == (None, 1)
    assert not Allowance.objects.exists() and "budget" not in context_for(fresh(card))
    assert board.claim().card_id == card.id
    card.runs.update(started_at=timezone.now())
    board.card(assignee="builder")
    assert board.claim() is None


def test_a_total_budget_and_a_runaway_cap_wait_for_a_founder(board):
    hold(board, "total")
    board.do("create-board", slug="other")
    board.do("set-board", slug="other", max_board_runs=1)
    board.running(board="other")
    capped = board.card(board="other", assignee="builder")

    assert board.claim() is None and fresh(capped).open_wormhole
    assert not Job.objects.filter(kind="renew_budget").exists()


def test_a_new_day_answers_no_other_question(board):
    card = hold(board)
    board.do("wormhole", card, question="Which colour?")

    run_job(Job.objects.get(kind="renew_budget"))

    assert [question.text for question in card.open_wormhole.questions.all()] == ["Which colour?"]
    assert (fresh(card).status, fresh(card).reason) == ("blocked", "Which colour?")


def test_a_new_day_undoes_nothing_that_a_founder_did_meanwhile(board):
    card = hold(board)
    board.do("park", card)

    run_job(Job.objects.get(kind="renew_budget"))

    assert (fresh(card).status, card.open_wormhole) == ("triage", None)


@pytest.mark.parametrize("change", [{"amount": "5"}, {"remove": True}])
def test_raising_or_removing_a_spent_budget_lets_the_work_go_on(board, change):
    card = hold(board)
    board.do("budget", measure="runs", amount="1")
    assert card.open_wormhole

    board.do("budget", measure="runs", **change)

    assert board.claim().card_id == card.id


def test_collapsing_the_wormhole_of_a_lowered_budget_allows_only_the_new_amount(board):
    board.do("budget", measure="dollars", amount="100")
    board.complete(board.running(), cost=Decimal(100))
    card = board.card(assignee="builder")
    assert board.claim() is None

    board.do("budget", measure="dollars", amount="5")
    assert board.claim() is None
    board.do("collapse", card)

    assert board.do("usage").data["budgets"][0]["allowed"] == 105


def test_a_new_amount_ends_what_was_granted_on_top_of_the_old(board):
    board.do("collapse", hold(board))
    assert board.do("usage").data["budgets"][0]["allowed"] == 2

    board.do("budget", measure="runs", amount="1")

    assert board.claim() is None


def test_a_cards_page_its_usage_and_its_budget_count_the_same_runs(board, client):
    run = board.running()
    ticket, subcard = run.card, board.card(actor=run, assignee="writer")
    board.complete(run, cost=Decimal(1))
    board.complete(board.claim(), cost=Decimal(10))
    for card, cost in ((ticket, 100), (subcard, 1000)):
        chat = Conversation.objects.create(board=card.board, card=card)
        Run.objects.create(
            conversation=chat, board=card.board, machine=board.machine, mark=0, engine="claude", cost=cost
        )
    board.complete(board.running(), cost=Decimal(10_000))
    board.do("budget", measure="dollars", amount="5000", card=ticket.id)

    usage = board.do("usage", card=ticket.id).data

    assert totals_of(ticket).cost == usage["total"]["cost_usd"] == usage["budgets"][0]["used"] == 1111
    assert (totals_of(ticket).runs, totals_of(subcard).cost) == (4, 1010)
    client.force_login(User.objects.get(username="owner"))
    page = client.get(f"/c/{ticket.id}/").text
    assert "$1,111.00" in page and "with its sub-cards" in page
