"""A turn has no card. These are the other parts that read runs, and what becomes of a chat there."""

import pytest
from django.core.management import call_command

from kanban.dispatch.planning import claim_planning
from kanban.importers.export import import_export, write_export
from kanban.importers.report import Report
from kanban.jobs.runner import run_job
from kanban.models import Board, Card, Conversation, Job, Message, Plan, Run
from tests.chat.support import begin, drafted, end, replies, standing, turn, wait_until
from tests.chat.test_served import halting_agent
from tests.cluster.support import fall_silent, fleet, worker  # noqa: F401
from tests.cluster.test_silence import look
from tests.support.board import fresh
from tests.support.cockpit import eventually
from tests.support.invariants import check_invariants


def busy(board):
    """A chat with a ticket, one with a draft, one that is being answered, and one that waits."""
    ticket = board.do("confirm-ticket", **drafted(board, title="Invoices")).data["task_id"]
    draft = drafted(board, title="Refunds")
    begin(board, "Being answered")
    run = turn(board)
    return ticket, draft, run, begin(board, "Waiting")


@pytest.mark.django_db(transaction=True)
def test_chats_go_on_after_an_export_and_an_import(board, settings, tmp_path):
    ticket, draft, run, waiting = busy(board)
    before = list(Message.objects.values())
    write_export(tmp_path / "export.zip", Report(), written_by="a test")
    call_command("flush", interactive=False)
    settings.COCKPIT_HOME = tmp_path / "empty"
    settings.COCKPIT_HOME.mkdir()
    import_export(tmp_path / "export.zip", report := Report())

    assert run.conversation_id in "\n".join(report.lines())
    assert list(Message.objects.values()) == before and Conversation.objects.filter(card=ticket).exists()
    assert (standing(run.conversation_id).state, standing(waiting).state) == ("stopped", "waiting")
    assert Card.objects.get(id=board.do("confirm-ticket", **draft).data["task_id"]).title == "Refunds"
    check_invariants()


def test_deleting_a_board_waits_for_a_reply_to_end_and_takes_its_chats_along(board):
    run = busy(board)[2]
    board.do("delete-board", slug="main")
    run_job(Job.objects.get(kind="delete_board"))
    assert fresh(run).stopped_by and Board.objects.exists() and turn(board) is None

    end(run)
    run_job(Job.objects.get(kind="delete_board"))
    assert not [model for model in (Board, Conversation, Message, Plan, Run) if model.objects.exists()]


def test_usage_by_card_counts_a_turn_under_its_ticket_or_else_its_chat(board):
    ticket, _, run, _ = busy(board)
    rows = {row["card"]: row["runs"] for row in board.do("usage", per="card").data["rows"]}
    assert (len(rows), rows[ticket], rows[run.conversation_id]) == (3, 1, 1)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_reply_is_not_left_with_a_silent_worker(fleet, stopped):  # noqa: F811
    chat = begin(fleet)
    run = claim_planning(worker("quiet"))
    if stopped:
        fleet.do("stop-reply", chat=chat)
    fall_silent(run.machine)
    look()

    assert fresh(run).ended_at and not fresh(run).token_digest
    assert standing(chat).state == ("stopped" if stopped else "waiting")
    assert bool(claim_planning(worker("other"))) != stopped


@pytest.mark.long
def test_a_reply_that_was_live_in_a_backup_can_be_asked_for_again_after_a_restore(cockpit, tmp_path):
    gate = halting_agent(cockpit)
    chat = cockpit.flow("chat", "Customers want their invoices.")["conversation_id"]
    eventually(lambda: replies(cockpit) == ["Let me think."])
    cockpit.run("backup", tmp_path / "backup.tar.gz")
    gate.touch()
    wait_until(cockpit, chat, "idle")
    cockpit.stop()

    cockpit.run("restore", tmp_path / "backup.tar.gz")
    cockpit.serve()
    cockpit.run("flow", "resume")
    wait_until(cockpit, chat, "failed")
    cockpit.run("flow", "retry-reply", chat)
    assert wait_until(cockpit, chat, "idle")["draft"]["ticket"]["title"] == "Invoices"


@pytest.mark.long
def test_a_worker_gives_the_reply_and_the_web_process_shows_it_as_it_comes(cluster):
    web = cluster.web()
    cluster.workers("one")
    gate = halting_agent(web)
    chat = web.flow("chat", "Customers want their invoices.")["conversation_id"]
    eventually(lambda: replies(web) == ["Let me think."])
    assert chat in web.run("flow", "workers").stdout
    gate.touch()
    draft = wait_until(web, chat, "idle")["draft"]
    card = web.flow("confirm-ticket", draft["plan_id"], "--revision", "1")["task_id"]
    assert web.show(card)["task"]["title"] == "Invoices"
