"""Chats on the in-process board, and on a real server."""

from django.utils import timezone

from kanban.conversations import queries
from kanban.dispatch.planning import claim_planning
from kanban.dispatch.settle import settle
from kanban.models import Conversation, Message, Run
from tests.support.cockpit import eventually


def begin(board, text="Customers want their invoices.", **values):
    values.setdefault("agent", "writer")
    return board.do("chat", message=text, board="main", **values).data["conversation_id"]


def turn(board):
    return claim_planning(board.machine)


def end(run, words="Here you are.", **observed):
    """As a supervisor would, having seen these fields of the run."""
    Message.objects.filter(run=run).update(text=words)
    Run.objects.filter(id=run.id).update(closed_at=timezone.now(), **observed or {"result": "completed"})
    settle(run.id)


def drafted(board, chat=None, **ticket):
    """One whole turn that proposes this. Returns the arguments that confirm it."""
    if chat:
        board.do("say", chat=chat, message="Go on.", agent="writer")
    else:
        begin(board)
    run = turn(board)
    data = board.do("propose-ticket", actor=run, **ticket).data
    end(run)
    return {"plan": data["plan_id"], "revision": data["revision"]}


def standing(chat):
    return queries.standing(Conversation.objects.get(id=chat))


def wait_until(cockpit, chat, state):
    """Returns `show-chat`."""

    def arrived():
        shown = cockpit.flow("show-chat", chat)
        return shown if shown["state"] == state else None

    return eventually(arrived, 120, lambda: f"{state}\n{cockpit.run('flow', 'show-chat', chat).stdout}\n{cockpit.log}")


def replies(cockpit):
    return [text for (text,) in cockpit.query("SELECT text FROM kanban_message WHERE kind = 'reply' ORDER BY id")]
