from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.models import Budget, Run
from profiles.models import Cooldown, Profile


def spend(board, assignee="builder", **usage):
    return board.complete(board.running(assignee=assignee), **usage)


@pytest.mark.parametrize(
    ("measure", "typed", "amount"),
    [("tokens", "500k", 500_000), ("tokens", "1.5M", 1_500_000), ("dollars", "$12.50", 12.5), ("seconds", "2h", 7200)],
)
def test_a_budget_takes_an_amount_as_people_write_it(board, measure, typed, amount):
    board.do("budget", measure=measure, amount=typed)

    assert list(Budget.objects.values_list("board", "period", "amount")) == [("main", "day", amount)]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"amount": "0"}, "above zero"),
        ({"amount": "99999999999m"}, "below"),
        ({"amount": "-3"}, "not an amount"),
        ({"amount": "nan"}, "not an amount"),
        ({"amount": "1.5"}, "whole number"),
        ({}, "one of AMOUNT and --remove"),
        ({"amount": "1", "remove": True}, "one of AMOUNT and --remove"),
        ({"amount": "1", "period": "run"}, "per run"),
        ({"amount": "1", "profile": "builder", "card": "t_1"}, "only one"),
    ],
)
def test_a_budget_that_makes_no_sense_is_refused(board, values, complaint):
    with pytest.raises(UsageError, match=complaint):
        board.do("budget", measure="runs", **values)


def test_a_budget_is_replaced_or_removed_without_touching_the_others(board):
    card = board.card()
    for subject in ({}, {"profile": "builder"}, {"card": card.id}, {"period": "month"}):
        board.do("budget", measure="tokens", amount="100", **subject)

    board.do("budget", measure="tokens", amount="7", card=card.id)
    board.do("budget", measure="tokens", remove=True)

    assert [(each["subject"], each["budget"]) for each in board.do("usage").data["budgets"]] == [
        ("profile builder", "100 tokens a day"),
        (f"card {card.id}", "7 tokens in all"),
        ("board main", "100 tokens a month"),
    ]
    with pytest.raises(NotFoundError, match="no such budget"):
        board.do("budget", measure="tokens", remove=True)


def test_usage_adds_up_per_run_card_profile_and_board(board):
    first = spend(board, input_tokens=10, cached_tokens=5, output_tokens=1, cost=Decimal("0.5"), seconds=60)
    second = spend(board, input_tokens=100, seconds=30)
    third = spend(board, "writer")

    def rows(per, **filters):
        listed = board.do("usage", per=per, **filters).data["rows"]
        return [(row[per], row["runs"], row["tokens"], row["cost_usd"]) for row in listed]

    assert rows("profile") == [("writer", 1, None, None), ("builder", 2, 116, 0.5)]
    assert rows("board") == [("main", 3, 116, 0.5)]
    assert rows("card", limit=2) == [(third.id, 1, None, None), (second.id, 1, 100, None)]
    assert rows("run", card=first.id) == [(first.runs.get().id, 1, 16, 0.5)]
    assert rows("board", profile="writer") == [("main", 1, None, None)]
    Run.objects.filter(card=first).update(started_at=timezone.now() - timedelta(days=40))
    assert rows("board", period="month") == [("main", 2, 100, None)]


def test_an_unknown_cost_is_never_shown_as_zero(board):
    board.do("budget", measure="dollars", amount="5", period="total")
    spend(board, "writer")
    reply = board.do("usage")
    assert "$0" not in reply.text and "unknown of $5.00" in reply.text
    assert reply.data["budgets"][0]["used"] is None

    spend(board, cost=Decimal(1))
    assert "at least $1.00 of $5.00" in board.do("usage").text


def test_only_a_cooldown_that_has_not_passed_is_listed_or_cleared(board):
    for name, hours in (("builder", 1), ("writer", -1)):
        until = timezone.now() + timedelta(hours=hours)
        Cooldown.objects.create(account=Profile.objects.get(name=name).account, until=until, reason="Spent.")
    card = board.card(assignee="builder")

    assert [each["profiles"] for each in board.do("cooldowns").data] == [["builder"]]
    assert board.claim() is None
    with pytest.raises(RefusalError, match="not cooling down"):
        board.do("clear-cooldown", profile="writer")
    board.do("clear-cooldown", profile="builder")
    assert board.claim().card_id == card.id


@pytest.mark.parametrize(("verb", "values"), [("token", {"name": "builder"}), ("revoke", {"token_id": 7})])
def test_there_is_no_token_for_an_agent_and_none_to_revoke_that_was_never_made(board, verb, values):
    with pytest.raises(NotFoundError):
        execute(command_named(verb, "user").from_values(values), board.owner)
