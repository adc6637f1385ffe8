"""What founders do in a conversation. A message is stored with the debt of a reply, so neither can be lost."""

from textwrap import shorten

from django.utils import timezone

from kanban.actor import Actor
from kanban.conversations.turns import publish
from kanban.errors import RefusalError
from kanban.lifecycle.events import update
from kanban.models import Board, Card, Conversation, Lane, Message
from kanban.models.conversation import new_conversation_id
from kanban.plans.proposing import NEVER_PICKED
from kanban.queries.lookup import find_profile, require_in_use
from profiles.models import Profile

_TITLE_LENGTH = 80


def begin(
    board: Board, card: Card | None, actor: Actor, text: str, agent: str | None, tenant: str = ""
) -> Conversation:
    if card and (objection := objection_to_a_chat(card)):
        raise RefusalError(objection)
    name = agent or default_agent(board, card)
    if not name:
        raise RefusalError(
            f"No agent is there to talk to. Give --agent PROFILE, or run "
            f"`cockpit flow set-board {board.slug} --orchestrator PROFILE`."
        )
    title = card.title if card else shorten(text, _TITLE_LENGTH, placeholder="…").removeprefix("…")
    conversation = Conversation(board=board, card=card, tenant=tenant, agent=name, created_by=actor.name)
    conversation.title = title or " ".join(text.split())[:_TITLE_LENGTH]
    while Conversation.objects.filter(id=conversation.id).exists():
        conversation.id = new_conversation_id()
    conversation.save(force_insert=True)
    return conversation


def objection_to_a_chat(card: Card) -> str | None:
    if served := card.reviews_id or card.reworks_id:
        return f"{card.id} is a step in the review of {served}. Chat about that card instead."
    if card.lane != Lane.FOUNDERS:
        return f"{card.id} was handed out, in lane h. Chat about the ticket above it instead."
    return None


def agents() -> list[str]:
    return list(Profile.objects.exclude(engine="").values_list("name", flat=True))


def default_agent(board: Board, card: Card | None) -> str:
    """The board's orchestrator, else the ticket's own agent, else the only one that there is."""
    known = agents()
    others = [name for name in known if name != NEVER_PICKED]
    choices = (board.orchestrator_id, card.assignee_id if card else None, others[0] if len(others) == 1 else None)
    return next((name for name in choices if name and name in known), "")


def say(conversation: Conversation, actor: Actor, text: str, agent: str | None) -> Message:
    ask_for_a_reply(conversation, agent)
    message = conversation.messages.create(kind=Message.Kind.SAID, author=actor.name, text=text)
    publish(conversation, actor, "chat_message", message=message.id)
    return message


def ask_for_a_reply(conversation: Conversation, agent: str | None) -> None:
    """However many messages wait, one turn answers them all."""
    board, name = conversation.board, agent or conversation.agent
    require_in_use(board)
    if not find_profile(name).engine:
        raise RefusalError(f"{name} has no engine, so it cannot reply. Give an agent's profile as --agent.")
    update(conversation, agent=name, due_at=conversation.due_at or timezone.now(), tried=[])


def stop(conversation: Conversation, actor: Actor) -> None:
    live = conversation.runs.filter(ended_at=None)
    if not (conversation.due_at or live.exists()):
        raise RefusalError(f"{conversation.agent} is not replying, so there is nothing to stop.")
    live.filter(stopped_by="").update(stopped_by=actor.name)
    update(conversation, due_at=None, tried=[])
    publish(conversation, actor, "chat_stopped")
