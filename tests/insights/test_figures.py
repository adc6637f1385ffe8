"""Each figure against a history that commands made, on a clock that the test sets."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from cockpit.insights import plots
from kanban.models import Card, Event, Outcome, Run, Wormhole
from kanban.queries import insights
from kanban.queries.agents import agents
from profiles.models import Cooldown, Profile
from tests.support.board import fresh

NOW = datetime(2030, 3, 10, 12, 30, tzinfo=UTC)
WEEK = insights.period_named("7d", UTC, NOW)
HOUR = 3600


@pytest.fixture
def at(monkeypatch):
    """`at(day, hour)` sets the clock, in March 2030."""
    clock = [NOW]
    monkeypatch.setattr(timezone, "now", lambda: clock[0])
    for model in (Card, Event, Run, Wormhole):
        for field in model._meta.fields:
            if field.get_internal_type() == "DateTimeField" and field.has_default():
                monkeypatch.setitem(field.__dict__, "_get_default", lambda: clock[0])

    def move(day, hour, minute=0):
        clock[0] = datetime(2030, 3, day, hour, minute, tzinfo=UTC)

    return move


@pytest.fixture
def history(board, at):
    Profile.objects.filter(name="writer").update(requires_review=True, engine="codex")
    board.do("create-board", slug="other")
    at(1, 9)
    board.complete(board.running("Before the period"), cost=100)

    at(8, 9)
    run = board.running("Clean")
    at(8, 10)
    clean = board.complete(run, cost=Decimal("1.50"))
    at(8, 14)
    board.do("finalize", clean)

    run = board.running("Asks")
    board.do("wormhole", run.card_id, actor=run, question="Which?")
    board.settle(run, cost=Decimal("0.25"))
    at(8, 16)
    board.do("collapse", run.card_id)
    run = board.claim()
    at(8, 17)
    board.complete(run)

    at(9, 8)
    board.settle(board.running("Crashes once"), failure=Outcome.CRASHED, cost=Decimal("0.25"))
    at(9, 9)
    run = board.claim()
    at(9, 10)
    board.complete(run, cost=1)

    essay = board.complete(board.running("Sent back", assignee="writer", board="other"))
    at(9, 11)
    board.do("request-changes", essay, reason="Shorter")
    at(9, 12)
    board.complete(board.claim())
    at(9, 15)
    board.do("approve", essay)

    at(10, 8)
    by_hand = board.card("By hand")
    board.do("start", by_hand)
    board.do("discard", board.card("Discarded"))
    at(10, 12)
    board.do("solve", by_hand)
    board.running("Still going")
    at(10, 12, 30)


def test_throughput_counts_finished_work_by_day_and_not_steps_of_a_review(history):
    whole, steps = insights.finished_work(WEEK, None)
    assert (whole.finished, [step.finished for step in steps]) == (5, [0, 0, 0, 0, 2, 2, 1])
    assert insights.finished_work(WEEK, "other")[0].finished == 1


def test_cycle_time_runs_from_the_first_start_to_done(history):
    whole, steps = insights.finished_work(WEEK, None)
    assert sorted(whole.cycle.seconds) == [hours * HOUR for hours in (1, 2, 3, 4, 5)]
    assert (whole.cycle.median, whole.cycle.ninetieth) == (3 * HOUR, 5 * HOUR)
    assert [step.cycle.median for step in steps[3:]] == [None, 2 * HOUR, 3.5 * HOUR, 4 * HOUR]


def test_a_question_spoils_no_first_pass_but_a_crash_or_rework_does(history):
    whole, steps = insights.finished_work(WEEK, None)
    assert (whole.first_pass, whole.by_agents) == (2, 4)
    assert [step.first_pass_rate for step in steps[4:]] == [100, 0, None]


def test_waits_on_people_are_answers_each_round_of_review_and_finalizing(history):
    waits = {name: sorted(each.seconds) for name, each in insights.waits_on_people(WEEK, None).items()}
    assert waits == {"Answers": [2 * HOUR], "Reviews": [HOUR, 3 * HOUR], "Finalizing": [4 * HOUR]}
    assert [each.total for each in insights.waits_on_people(WEEK, "other").values()] == [0, 4 * HOUR, 0]


def test_an_agents_review_is_no_wait_on_people(board, at):
    Profile.objects.filter(name="writer").update(requires_review=True)
    board.do("set-board", slug="main", reviewer="reviewer")
    card = board.complete(board.running(assignee="writer"))
    board.complete(board.claim())
    assert fresh(card).status == "done"
    assert insights.waits_on_people(WEEK, None)["Reviews"].seconds == []


def test_an_unknown_cost_is_never_shown_as_zero(history):
    whole, costs = insights.costs(WEEK, None)
    words = {column: {name: each.cost_in_words for name, each in spent.items()} for column, spent in costs.items()}
    assert words == {
        "profile": {"builder": "at least $3.00", "writer": "unknown"},
        "engine": {"command": "at least $3.00", "codex": "unknown"},
    }
    builder = costs["profile"]["builder"]
    assert (builder.runs, builder.cost, builder.runs_of_unknown_cost) == (6, 3, 2)
    assert (whole.runs, whole.cost, whole.runs_of_unknown_cost) == (8, 3, 4)


def test_the_timeline_places_runs_and_stacks_those_that_overlap(board, at):
    at(10, 8, 30)
    first = board.running("<First>")
    at(10, 9, 30)
    board.running("Second")
    at(10, 10, 30)
    board.settle(first, failure=Outcome.CRASHED)
    spans, clipped = insights.timeline(WEEK, None)
    (track,), times = plots.tracks(spans, WEEK)
    assert re.findall(r'class="(\w+)" x="(.*?)" width="(.*?)" y="(\d+)"', track.marks) == [
        ("failed", "0.00%", "50.00%", "2"),
        ("live", "25.00%", "75.00%", "16"),
    ]
    assert (times, clipped, "&lt;First&gt;" in track.marks) == (["08:30", "10:30", "now"], False, True)


def test_days_start_at_the_founders_midnight_when_the_clocks_change():
    zone = ZoneInfo("America/New_York")
    later = NOW + timedelta(days=2)
    assert {start.astimezone(zone).hour for start in insights.period_named("7d", zone, later).starts} == {0}
    hours = insights.period_named("24h", zone, NOW).starts
    assert hours[-1] - hours[0] == timedelta(hours=23)


def test_the_page_shows_the_figures_of_the_board_and_period_in_its_address(history, founder):
    def shown(query):
        return dict(re.findall(r'id="figure-([\w-]+)">([^<]*)', founder.get(f"/insights/{query}").text))

    assert shown("") == {
        "finished": "5",
        "cycle": "3h",
        "waited": "2h 30m",
        "first-pass": "50%",
        "cost": "at least $3.00",
    }
    assert shown("?period=30d")["finished"] == shown("?period=90d")["finished"] == "6"
    assert shown("?board=other&period=24h") == {
        "finished": "1",
        "cycle": "5h",
        "waited": "3h",
        "first-pass": "0%",
        "cost": "—",
    }
    assert shown("?period=%00") == shown("")
    assert founder.get("/insights/?board=nowhere").status_code == 404


def test_an_agent_has_its_runs_queue_cooldown_and_spend(board, history):
    Run.objects.filter(ended_at=None).update(step="Reading the ledger")
    queue = [board.card(assignee="writer", priority=priority) for priority in (1, 4, 3, 2)]
    Cooldown.objects.create(account=Profile.objects.get(name="writer").account, until=NOW + timedelta(hours=1))
    found = {agent.profile.name: agent for agent in agents()}
    builder, writer = found["builder"], found["writer"]
    assert list(found) == ["builder", "reviewer", "writer", "cofounder", "owner"]
    assert ([run.step for run in builder.runs], builder.cooldown) == (["Reading the ledger"], None)
    assert (builder.today.cost_in_words, builder.month.cost_in_words) == ("unknown", "at least $103.00")
    assert (writer.counts, writer.next_cards) == ({"ready": 4}, queue[1:])
    assert writer.cooldown and "out of quota" in writer.wait.reason


@pytest.mark.parametrize("path", ["search", "agents", "insights", "notifications", "boards", "boards/main/delete"])
def test_these_pages_are_for_founders_only(founder, tenant, client, path):
    assert [each.get(f"/{path}/").status_code for each in (founder, tenant, client)] == [200, 403, 302]
