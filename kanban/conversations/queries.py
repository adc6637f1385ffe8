"""Reading conversations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet

from kanban.conversations import drafts
from kanban.dispatch import health
from kanban.dispatch.slots import Slots
from kanban.errors import NotFoundError
from kanban.lifecycle import limits
from kanban.machines.placement import slots_anywhere
from kanban.models import Card, Conversation, Message, Outcome
from kanban.queries.documents import epoch
from profiles.models import Profile


@dataclass(frozen=True)
class Standing:
    state: Literal["idle", "waiting", "replying", "failed", "stopped"]
    text: str = ""
    until: datetime | None = None

    @property
    def is_busy(self) -> bool:
        return self.state in ("waiting", "replying")


def of_ticket(card: Card) -> Conversation | None:
    return Conversation.objects.filter(card=card).first()


def find_conversation(name: str) -> Conversation:
    """By its id, or by its ticket's."""
    every = Conversation.objects.select_related("board", "card", "plan")
    if found := (every.filter(card=name) if name.startswith("t_") else every.filter(id=name)).first():
        return found
    if name.startswith("t_"):
        raise NotFoundError(f"There is no chat about {name}. `cockpit flow say {name} MESSAGE` begins one.")
    raise NotFoundError(f"There is no chat {name}. `cockpit flow chats` lists them.")


def on_board(board: str) -> QuerySet[Conversation]:
    """The most recently active first."""
    return Conversation.objects.filter(board=board).select_related("plan").order_by("-active_at")


def standing(conversation: Conversation) -> Standing:
    agent, run = conversation.agent, conversation.runs.order_by("id").last()
    if run and not run.ended_at:
        return Standing("replying", f"{run.profile} is {'being stopped' if run.stopped_by else 'replying'}.")
    if conversation.due_at:
        held = why_it_waits(conversation, slots_anywhere())
        return held or Standing("waiting", health.trouble() or f"{agent} is about to reply.")
    last = conversation.messages.exclude(kind=Message.Kind.NOTE).last()
    if run is None or last is None or last.run_id != run.id:
        return Standing("stopped", "The reply was stopped before it began.")
    if run.outcome == Outcome.COMPLETED:
        return Standing("idle")
    if run.outcome == Outcome.STOPPED:
        return Standing("stopped", run.error or "The reply was stopped.")
    return Standing("failed", f"{run.get_outcome_display()}. {run.error}".strip())


def why_it_waits(conversation: Conversation, slots: Slots) -> Standing | None:
    """The ticket's own wormholes hold no turn: a founder may well want to talk about them."""
    agent = conversation.agent
    if not Profile.objects.filter(name=agent).exclude(engine="").exists():
        way = f"`cockpit flow retry-reply {conversation.id} --agent PROFILE` asks another."
        return Standing("waiting", f"{agent} is no longer an agent's profile. {way}")
    if hold := slots.hold_on_planner(agent, conversation.board_id):
        return Standing("waiting", hold.reason, hold.until)
    if limit := next((each for each in limits.on_new_turn(conversation.about, agent) if each.spent), None):
        verb = "budget" if limit.key.startswith("budget:") else "set-board"
        return Standing("waiting", f"{limit.cause} `cockpit flow {verb}` can allow more.")
    return None


def summary_data(conversation: Conversation) -> dict[str, Any]:
    return {
        "conversation_id": conversation.id,
        "board": conversation.board_id,
        "task_id": conversation.card_id,
        "title": conversation.title,
        "agent": conversation.agent,
        "active_at": epoch(conversation.active_at),
    }


def draft_data(conversation: Conversation) -> dict[str, Any] | None:
    plan = drafts.waiting_plan(conversation)
    return {"plan_id": plan.id, "revision": plan.revision, "ticket": drafts.ticket_in(plan).stored()} if plan else None


def message_data(message: Message) -> dict[str, Any]:
    run = message.run
    return {
        "id": message.id,
        "kind": message.kind,
        "author": message.author,
        "text": message.text,
        "run_id": message.run_id,
        "outcome": (run and run.outcome) or None,
        "error": (run and run.error) or None,
        "plan_id": message.plan_id,
        "revision": message.revision or None,
        "created_at": epoch(message.created_at),
    }
