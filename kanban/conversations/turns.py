"""How a turn's end changes its conversation."""

from django.utils import timezone

from kanban.actor import DISPATCHER, Actor
from kanban.lifecycle.events import record_general, update
from kanban.models import Conversation, Message, Run


def publish(conversation: Conversation, actor: Actor, kind: str, **payload: object) -> None:
    """In the board's history and not the ticket's, which other agents read. It never holds what was said."""
    update(conversation, active_at=timezone.now())
    record_general(conversation.board, actor, kind, conversation=conversation.id, **payload)


def owe_again(run: Run) -> None:
    """For a turn that was cut short with no founder's wish."""
    Conversation.objects.filter(id=run.conversation_id).update(due_at=run.started_at)


def conclude(conversation: Conversation, run: Run, *, go_on: bool) -> None:
    """After its run has ended. If another engine may `go_on`, the reply is owed again."""
    if go_on:
        Message.objects.filter(run=run, plan=None).delete()
        update(conversation, due_at=run.started_at, tried=[*conversation.tried, run.lender])
    else:
        update(conversation, tried=[])
    publish(conversation, DISPATCHER, "chat_turn_ended", run_id=run.id, outcome=run.outcome)
