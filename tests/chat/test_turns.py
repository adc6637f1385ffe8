"""A turn as a run: slots, budgets, fallbacks, stopping, and what it may do."""

import pytest

from kanban.actor import agent_of
from kanban.dispatch.planning import any_queued
from kanban.errors import ForbiddenError, NotFoundError, RefusalError
from kanban.flow.conversations import Say
from kanban.flow.execute import execute
from kanban.flow.tools import call_tool, offered_to
from kanban.models import Card, Conversation, Message, Run, Wormhole
from profiles.models import Fallback, Profile
from tests.chat.support import begin, end, standing, turn
from tests.support.board import fresh
from tests.support.invariants import check_invariants


def said():
    return list(Message.objects.values_list("kind", "text"))


def test_a_message_is_answered_by_one_run_that_has_no_card(board):
    assert not any_queued()
    chat = begin(board, "Hello")
    assert any_queued() and standing(chat).state == "waiting"

    run = turn(board)
    assert (run.card, run.conversation_id, run.profile) == (None, chat, "writer")
    assert standing(chat).state == "replying" and not any_queued()

    end(run, "Hello to you")
    assert said() == [("said", "Hello"), ("reply", "Hello to you")]
    assert (standing(chat).state, fresh(run).outcome, turn(board)) == ("idle", "completed", None)
    assert not Card.objects.exists()


def test_messages_sent_during_a_reply_get_one_further_turn(board):
    chat, run = begin(board), turn(board)
    for text in ("As PDF.", "And CSV."):
        board.do("say", chat=chat, message=text)
    assert turn(board) is None

    end(run)
    end(turn(board))
    assert [kind for kind, _ in said()] == ["said", "reply", "said", "said", "reply"]
    assert turn(board) is None


def test_a_message_that_is_sent_again_with_its_key_is_stored_once(board):
    chat = begin(board)
    for key in ("one", "one", "two"):
        execute(Say(chat=chat, message="Yes."), board.owner, request_key=key)
    assert said().count(("said", "Yes.")) == 2


def test_a_turn_takes_a_slot_and_waits_for_one(board):
    board.do("set-board", slug="main", max_running=1)
    working, chat = board.running(), begin(board)
    assert turn(board) is None
    assert standing(chat).text == "Board main is at its limit of 1 run at once."

    board.complete(working)
    card, run = board.card(assignee="builder"), turn(board)
    assert board.claim() is None
    end(run)
    assert board.claim().card == card


def test_a_turn_runs_beside_its_tickets_run_and_neither_stops_the_other(board):
    working = board.running()
    chat = board.do("say", chat=working.card_id, message="How is it going?").data["conversation_id"]
    run = turn(board)
    check_invariants()

    board.do("stop-reply", chat=chat)
    end(run)
    assert (fresh(working).stopped_by, fresh(working.card).status) == ("", "running")

    board.do("retry-reply", chat=working.card_id)
    again = turn(board)
    board.do("park", working.card)
    assert fresh(again).stopped_by == ""


def test_a_tickets_open_wormhole_does_not_hold_its_chat(board):
    card = board.card(assignee="builder")
    board.do("wormhole", card, question="Which colour?")
    board.do("say", chat=card.id, message="What is it asking?")
    assert turn(board).profile == "builder"


@pytest.mark.parametrize("subject", ["board", "profile", "card"])
def test_turns_spend_a_budget_and_then_wait_for_more(board, subject):
    card = board.card()
    on = {subject: {"board": "main", "profile": "writer", "card": card.id}[subject]}
    board.do("budget", measure="runs", amount=1, period="total", **on)
    chat = board.do("say", chat=card.id, message="One", agent="writer").data["conversation_id"]
    end(turn(board))

    board.do("say", chat=chat, message="Two")
    assert turn(board) is None
    assert "has spent its budget of 1 run" in standing(chat).text
    assert (fresh(card).status, Wormhole.objects.count()) == ("triage", 0)

    board.do("budget", measure="runs", amount=2, period="total", **on)
    assert turn(board)


def test_a_paused_board_holds_a_turn_and_says_so(board):
    board.do("pause", board="main")
    chat = begin(board)
    assert turn(board) is None and "Board main is paused" in standing(chat).text


def test_a_failed_turn_falls_back_and_leaves_one_reply(board):
    Fallback.objects.create(profile_id="writer", lender_id="builder")
    chat = begin(board, "Hello")
    end(turn(board), "Half a", failure="crashed", error="It broke.")

    second = turn(board)
    assert (second.profile, second.lender) == ("writer", "builder")
    end(second, "Whole.")
    assert (said(), standing(chat).state) == ([("said", "Hello"), ("reply", "Whole.")], "idle")

    board.do("say", chat=chat, message="More")
    assert turn(board).lender == "writer"


def test_a_failed_turn_says_why_and_is_tried_again_only_when_asked(board):
    chat = begin(board)
    end(turn(board), "", failure="crashed", error="It broke.")
    assert (standing(chat).state, standing(chat).text, turn(board)) == ("failed", "Crashed. It broke.", None)

    board.do("retry-reply", chat=chat)
    board.do("retry-reply", chat=chat)
    end(turn(board))
    assert (standing(chat).state, turn(board)) == ("idle", None)
    with pytest.raises(RefusalError, match="has replied already"):
        board.do("retry-reply", chat=chat)


def test_after_a_spent_quota_a_retried_turn_waits_for_the_reset(board):
    chat = begin(board)
    end(turn(board), "", failure="rate_limited", error="No quota.")
    board.do("retry-reply", chat=chat)
    assert turn(board) is None
    assert "out of quota" in standing(chat).text and standing(chat).until


def test_stopping_a_waiting_turn_keeps_the_message(board):
    chat = begin(board, "Hello")
    board.do("stop-reply", chat=chat)
    assert (turn(board), standing(chat).state, said()) == (None, "stopped", [("said", "Hello")])
    with pytest.raises(RefusalError, match="nothing to stop"):
        board.do("stop-reply", chat=chat)


def test_a_stopped_turn_can_propose_nothing_and_does_not_fall_back(board):
    Fallback.objects.create(profile_id="writer", lender_id="builder")
    chat, run = begin(board), turn(board)
    board.do("stop-reply", chat=chat)
    with pytest.raises(ForbiddenError, match="has been stopped"):
        board.do("propose-ticket", actor=run, title="Late")
    end(run, failure="crashed")
    assert (standing(chat).text, turn(board)) == ("Stopped by owner.", None)


def test_a_chat_whose_agent_was_deleted_says_so_and_takes_another(board):
    chat = begin(board)
    Profile.objects.filter(name="writer").delete()
    assert turn(board) is None and "no longer an agent's profile" in standing(chat).text
    board.do("retry-reply", chat=chat, agent="builder")
    assert turn(board).profile == "builder"


def test_the_agent_is_the_orchestrator_unless_one_is_named(board):
    with pytest.raises(RefusalError, match="No agent is there"):
        begin(board, agent=None)
    with pytest.raises(RefusalError, match="cofounder has no engine"):
        begin(board, agent="cofounder")
    assert not Conversation.objects.exists()

    board.do("set-board", slug="main", orchestrator="builder")
    begin(board, agent=None)
    assert turn(board).profile == "builder"


def test_a_turn_can_only_read_and_propose_its_ticket(board):
    card = board.card()
    board.do("say", chat=card.id, message="Do it yourself.", agent="writer")
    run = turn(board)
    tools = offered_to(agent_of(run))
    assert [tool.name for tool in tools if tool.command.writes] == ["kanban_propose_ticket"]
    for tool in (tool for tool in tools if not tool.command.writes):
        call_tool(tool.name, {"task_id": card.id} if "task_id" in tool.command.model_fields else {}, agent_of(run))
    assert call_tool("kanban_show", {"task_id": card.id}, agent_of(run))["task"]["id"] == card.id

    plan = board.do("propose-ticket", actor=run, title="Mine").data["plan_id"]
    for verb, values in {
        "create": {"title": "Mine"},
        "comment": {"task_id": card.id, "body": "Mine"},
        "solve": {"task_id": card.id},
        "propose-plan": {"document": "[{title: Mine}]"},
        "say": {"chat": card.id, "message": "I agree."},
        "confirm-ticket": {"plan": plan, "revision": 1},
        "show-chat": {"chat": card.id},
    }.items():
        with pytest.raises(ForbiddenError, match="can only read"):
            board.do(verb, actor=run, **values)


def test_a_cards_own_run_can_neither_read_the_chat_nor_propose_in_it(board):
    working = board.running()
    board.do("say", chat=working.card_id, message="Between us.")
    for verb, values in {"show-chat": {"chat": working.card_id}, "propose-ticket": {"title": "Mine"}}.items():
        with pytest.raises(ForbiddenError):
            board.do(verb, actor=working, **values)
    assert "Between us" not in str(board.do("show", working.card, actor=working).data)


def test_a_turn_reads_no_card_of_another_tenant(board):
    ours, theirs = board.card(tenant="acme"), board.card(tenant="rival")
    begin(board, tenant="acme")
    run = turn(board)
    assert [each["id"] for each in board.do("list", actor=run).data] == [ours.id]
    with pytest.raises(NotFoundError):
        board.do("propose-ticket", actor=run, title="Invoices", related=[theirs.id])


def test_archiving_a_board_stops_its_turn_and_refuses_new_messages(board):
    chat, run = begin(board), turn(board)
    board.do("archive-board", slug="main")
    assert Run.objects.get(id=run.id).stopped_by == "owner"
    with pytest.raises(RefusalError, match="is archived"):
        board.do("say", chat=chat, message="Still there?")
