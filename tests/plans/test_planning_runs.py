"""A planning run takes a slot and budget, moves no card, and can only read and propose."""

import json

import pytest

from kanban.actor import agent_of, chat_of
from kanban.dispatch.planning import claim_planning, queue_automatic_plans
from kanban.flow.registry import commands
from kanban.flow.tools import call_tool, offered_to
from kanban.models import Card, Machine, Plan, Run
from kanban.plans.queries import plan_on, standing_of
from kanban.queries.context import context_for
from profiles.models import Fallback, Profile
from tests.plans.support import PARTS, accept, planning, refused
from tests.support.board import fresh
from tests.support.invariants import check_invariants


def test_a_proposal_waits_for_a_founder_and_moves_nothing(board):
    card = board.card(assignee="builder", triage=True, tenant="acme")
    run = planning(board, card)
    check_invariants()
    assert call_tool("kanban_propose_plan", {"document": PARTS}, agent_of(run))["ok"]
    assert "first one stands" in refused(board, "propose-plan", actor=run, document=PARTS)
    assert "has not finished" in refused(board, "accept-plan", plan=run.plan_id, revision=1)
    card = board.settle(run, failure="crashed")
    assert (run.outcome, run.profile, plan_on(card).state) == ("completed", "writer", "waiting")
    assert (card.status, card.assignee_id, card.started_at, card.summary) == ("triage", "builder", None, "")
    assert (Card.objects.count(), board.claim()) == (1, None)
    assert not any(each.title_shared for each in accept(board, run.plan).values())
    assert "Earlier attempts" not in context_for(fresh(card))


def test_it_has_no_verb_that_writes_but_one(board):
    run = planning(board, board.card())
    writing = [tool.name for tool in offered_to(agent_of(run)) if tool.command.writes]
    assert writing == ["kanban_propose_plan"]
    attempts = {"create": {"title": "A"}, "comment": {"task_id": run.card_id, "body": "A"}}
    attempts |= {verb: {"task_id": run.card_id} for verb in ("solve", "promote", "decompose")}
    attempts |= {"accept-plan": {"plan": run.plan_id, "revision": 1}}
    for verb, values in attempts.items():
        assert "A planning run cannot" in refused(board, verb, actor=run, **values)
    assert "Only a founder can choose --accept" in refused(
        board, "propose-plan", actor=run, document=PARTS, accept=True
    )
    assert "planning card" in board.do("show", run.card, actor=run).data["worker_context"]
    assert not commands()["propose-plan"].open_to_runs


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"assignee": "default"}, "Only a founder can give a card to default"),
        ({"assignee": "designer"}, "unknown profile designer"),
        ({"verify": "true"}, "only a founder can choose a verify command"),
        ({"workspace": "dir:/srv"}, "only a founder can choose a path"),
    ],
)
def test_a_refused_proposal_can_be_mended_in_the_same_run(board, choice, cause):
    Profile.objects.create(name="default", engine="command", command="true")
    run = planning(board, board.card())
    assert cause in refused(board, "propose-plan", actor=run, document=[{"title": "A", **choice}])
    board.do("propose-plan", actor=run, document=[{"title": "A"}])
    assert plan_on(board.settle(run)).state == "waiting"


def test_a_specification_rewrites_the_card_and_makes_no_other(board):
    card = board.card("export", assignee="builder", triage=True)
    run = planning(board, card, "specify", planner=None)
    assert "makes no cards" in refused(board, "propose-plan", actor=run, document=PARTS)
    board.do("propose-plan", actor=run, document={"original": {"title": "Export rows", "body": "As CSV."}})
    assert board.settle(run).title == "export"
    accept(board, run.plan)
    card = fresh(card)
    assert (run.profile, card.title, card.body, card.status) == ("builder", "Export rows", "As CSV.", "ready")
    assert not card.title_shared


def test_the_planner_is_told_the_profiles_the_note_and_why_the_last_plan_was_rejected(board):
    Profile.objects.create(name="default", engine="command", command="true")
    Profile.objects.filter(name="builder").update(description="Writes code.", instructions="Use tabs.")
    card = board.card("Export", assignee="builder", triage=True)
    first = planning(board, card)
    board.do("reject-plan", plan=card.id, reason="Too many cards.")
    assert fresh(first).stopped_by == "owner"
    assert planning(board, card, note="No new services.") is None
    board.settle(first)
    told = context_for(claim_planning(board.machine).card)
    assert all(text in told for text in ("You are writer", "- builder: Writes code.", "Too many cards.", "No new"))
    assert not any(text in told for text in ("- default", "- owner", "Use tabs."))


def test_no_planner_is_picked_unless_the_board_or_the_card_names_one(board):
    Profile.objects.create(name="default", engine="command", command="true")
    assert "Give --planner" in refused(board, "decompose", board.card())
    assert "has no engine" in refused(board, "decompose", board.card(), planner="owner")


@pytest.mark.parametrize(
    "words", ["{}", "Here it is:\n```json\n{}\n```\n", "```sh\nls\n```\nSo:\n```\n{}\n```", "I looked around.\n{}"]
)
def test_last_words_that_are_a_plan_count_as_the_proposal(board, words):
    run = planning(board, board.card())
    assert plan_on(board.settle(run, result="completed", summary=words.format(json.dumps(PARTS)))).revision == 1


@pytest.mark.parametrize(
    ("seen", "cause"),
    [
        ({"failure": "crashed", "error": "It exited with status 3."}, "It exited with status 3."),
        ({"failure": "rate_limited", "error": "Out of credits."}, "Out of credits."),
        ({"result": "completed", "summary": "All done."}, "Its last words were: 'All done.'"),
        ({"result": "completed", "summary": '[{"title": "A", "assignee": "ghost"}]'}, "unknown profile ghost"),
    ],
)
def test_a_failure_is_told_on_the_card_and_not_tried_again(board, seen, cause):
    card = board.settle(planning(board, board.card()), **seen)
    assert (card.status, card.open_wormhole, claim_planning(board.machine)) == ("triage", None, None)
    assert cause in standing_of(plan_on(card))
    assert cause in card.events.get(kind="plan_failed").payload["reason"]


def test_each_fallback_gets_one_try(board):
    Fallback.objects.create(profile_id="writer", lender_id="builder")
    card = board.settle(planning(board, board.card()), failure="rate_limited")
    second = claim_planning(board.machine)
    assert (second.profile, second.lender) == ("writer", "builder")
    board.settle(second, failure="crashed")
    assert (plan_on(card).state, claim_planning(board.machine)) == ("failed", None)


@pytest.mark.parametrize("verb", ["promote", "discard"])
def test_it_is_stopped_when_its_card_leaves_triage_and_the_card_waits_for_its_end(board, verb):
    card = board.card(assignee="builder", triage=True)
    run = planning(board, card)
    board.do(verb, card)
    assert "has been stopped" in refused(board, "propose-plan", actor=run, document=PARTS)
    assert (fresh(run.plan).state, board.claim()) == ("withdrawn", None)
    board.settle(run)
    assert run.outcome == "reclaimed"
    assert (board.claim() is not None) == (verb == "promote")


@pytest.mark.parametrize("limit", ["machine", "board", "profile"])
def test_planning_and_work_share_the_slots(board, limit):
    Machine.objects.update(max_runs=1 if limit == "machine" else 4)
    board.machine.refresh_from_db()
    board.do("set-board", slug="main", max_running=int(limit == "board"))
    Profile.objects.filter(name="writer").update(max_running=1 if limit == "profile" else None)
    work, card = board.running(assignee="writer"), board.card()
    assert planning(board, card) is None
    assert "at its limit of 1 run" in standing_of(plan_on(card))
    board.complete(work)
    run = claim_planning(board.machine)
    board.card(assignee="writer")
    assert board.claim() is None
    board.settle(run)
    assert board.claim()


def test_it_waits_through_a_pause_and_holds_neither_folder_nor_lock(board, tmp_path):
    shared = {"workspace": f"dir:{tmp_path}", "locks": ["production"]}
    board.do("pause", board="main")
    assert planning(board, board.card(**shared)) is None
    board.do("resume", board="main")
    assert claim_planning(board.machine)
    assert board.running(**shared)


def test_it_spends_the_planners_budget_and_a_spent_one_asks_first(board):
    board.do("budget", profile="writer", measure="runs", amount="1", period="day")
    board.settle(planning(board, board.card()))
    card = board.card(assignee="builder", triage=True)
    assert planning(board, card) is None
    assert "writer has spent its budget" in fresh(card).open_wormhole.questions.get().text
    assert (fresh(card).status, claim_planning(board.machine)) == ("triage", None)
    board.do("collapse", card)
    assert claim_planning(board.machine).card_id == card.id


def test_archiving_its_board_stops_it_until_the_board_is_restored(board):
    run = planning(board, board.card())
    board.do("archive-board", slug="main")
    board.settle(run)
    assert (claim_planning(board.machine), board.do("plans").data) == (None, [])
    board.do("restore-board", slug="main")
    assert claim_planning(board.machine).plan_id == run.plan_id


def test_a_planner_that_was_deleted_fails_the_plan(board):
    card = board.card()
    board.do("decompose", card, planner="writer")
    Profile.objects.filter(name="writer").delete()
    assert (claim_planning(board.machine), plan_on(card).state) == (None, "failed")


def drain(board):
    """The cards that auto-decompose takes, each of whose runs fails."""
    taken = []
    while queue_automatic_plans() or (run := claim_planning(board.machine)):
        queue_automatic_plans()
        assert Plan.objects.filter(state="queued").count() == 0, "one card at a time"
        taken.append(board.settle(run).id)
    return taken


def test_auto_decompose_is_off_until_enabled_and_takes_each_founders_card_once(board):
    cards = [board.card(), board.card(assignee="builder", triage=True)]
    assert "Give --orchestrator" in refused(board, "set-board", slug="main", auto_decompose="on")
    board.do("set-board", slug="main", orchestrator="writer")
    assert drain(board) == []
    board.do("set-board", slug="main", auto_decompose="on")
    assert drain(board) == [card.id for card in cards]
    assert drain(board) == []
    assert set(Run.objects.values_list("profile", "card__status")) == {("writer", "triage")}


def test_auto_decompose_leaves_agents_cards_and_those_that_wait_on_a_person(board):
    board.do("set-board", slug="main", orchestrator="writer", auto_decompose="on")
    run = board.running()
    board.card("An agent's", actor=run)
    board.do("park", run.card)
    board.settle(run)
    board.card("A chat's", actor=chat_of("writer"))
    board.card(assignee="cofounder")
    board.do("wormhole", board.card(), question="Which?")
    board.do("start", board.card())
    assert drain(board) == []
