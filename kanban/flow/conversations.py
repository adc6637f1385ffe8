"""Talking with an agent about a ticket, and deciding on what it drafts."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from kanban.actor import Actor
from kanban.conversations import confirming, drafts, queries, talking
from kanban.conversations.turns import publish
from kanban.errors import ForbiddenError, RefusalError
from kanban.flow import fields
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, FilledText, Name, Text
from kanban.lifecycle.events import update
from kanban.models import Conversation, Message, Outcome
from kanban.plans.queries import find_plan
from kanban.queries.lookup import find_board, find_card

_MAX_LISTED = 100
_LINES = 10**6  # A cursor is a message's id times this, plus how many of its lines have been given.

# An empty value clears the list.
Links = Annotated[fields.CardIds, BeforeValidator(lambda ids: [*filter(None, ids)] if isinstance(ids, list) else ids)]
ChatId = Annotated[Name, Arg("The chat, or the ticket that it is about.", positional=True)]
Said = Annotated[FilledText, Arg("What you say, in Markdown.", positional=True, multiline=True)]
AgentName = Annotated[Name | None, Arg("The agent that replies from now on.", metavar="PROFILE", picks="profile")]
DraftId = Annotated[Name, Arg("The draft's plan.", positional=True)]


def _will_reply(conversation: Conversation, **data: Any) -> Reply:
    text = (
        f"{conversation.agent} will reply in {conversation.id}. `cockpit flow follow-chat {conversation.id}` shows it."
    )
    return Reply(text, queries.summary_data(conversation) | data)


class Chat(Command):
    """Begin a chat in which an agent shapes a ticket with you. No card is made until you confirm its draft."""

    verb = "chat"

    message: Said
    board: BoardSlug = None
    agent: Annotated[
        Name | None, Arg("The agent that replies. By default the orchestrator.", metavar="PROFILE", picks="profile")
    ] = None
    tenant: Annotated[Name | None, Arg("The ticket's tenant, whose cards the agent may read.", picks="tenant")] = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        conversation = talking.begin(board, None, actor, self.message, self.agent, self.tenant or "")
        return _will_reply(conversation, message_id=talking.say(conversation, actor, self.message, None).id)


class Say(Command):
    """Say something in a chat. A ticket that has no chat gets one."""

    verb = "say"

    chat: ChatId
    message: Said
    agent: AgentName = None

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.chat, actor) if self.chat.startswith("t_") else None
        if card and queries.of_ticket(card) is None:
            talking.begin(card.board, card, actor, self.message, self.agent)
        conversation = queries.find_conversation(self.chat)
        return _will_reply(conversation, message_id=talking.say(conversation, actor, self.message, self.agent).id)


class StopReply(Command):
    """Stop the reply that is being written or waited for. The ticket's own work goes on."""

    verb = "stop-reply"

    chat: ChatId

    def run(self, actor: Actor) -> Reply:
        conversation = queries.find_conversation(self.chat)
        talking.stop(conversation, actor)
        return Reply("The reply is stopped.", queries.summary_data(conversation))


class RetryReply(Command):
    """Ask again for a reply that failed or was stopped, or ask another agent for one that waits."""

    verb = "retry-reply"

    chat: ChatId
    agent: AgentName = None

    def run(self, actor: Actor) -> Reply:
        conversation = queries.find_conversation(self.chat)
        state = queries.standing(conversation).state
        if state in ("idle", "replying"):
            raise RefusalError(f"{conversation.agent} {'has replied' if state == 'idle' else 'is replying'} already.")
        talking.ask_for_a_reply(conversation, self.agent)
        publish(conversation, actor, "chat_retried")
        return _will_reply(conversation)


class Drafting(Command):
    title: Annotated[fields.FilledLine | None, Arg("What is to be done, in one line.")] = None
    wanted: Annotated[Text | None, Arg("The result that would satisfy the founder.", multiline=True)] = None
    body: Annotated[Text | None, Arg("The details, in Markdown.", multiline=True)] = None
    context: Annotated[Text | None, Arg("Background that helps whoever does it.", multiline=True)] = None
    priority: Annotated[fields.Priority | None, Arg("A higher number runs first.", metavar="N")] = None
    related: Annotated[Links | None, Arg("A card that bears on it.", metavar="ID", picks="card")] = None
    parents: Annotated[Links | None, Arg("A card that must be done first.", "parent", "ID", picks="card")] = None
    steer: Annotated[
        Text | None, Arg("Once the ticket exists: what those at work must now do differently.", multiline=True)
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(include=set(Drafting.model_fields) - {"by"}, exclude_none=True)


class ProposeTicket(Drafting):
    """Propose the chat's ticket, or changes to it, as a draft. Only the agent that is replying can.

    What you leave out stays as the draft has it, and a list replaces the draft's. Nothing is created, changed or linked
    until a founder confirms the draft.
    """

    verb = "propose-ticket"

    def run(self, actor: Actor) -> Reply:
        if actor.run is None or actor.run.conversation is None:
            raise ForbiddenError("Only a chat's agent proposes a ticket. Change its draft with edit-draft.")
        plan = drafts.revise(actor.run.conversation, actor, self.given)
        update(actor.run.reply, plan=plan, revision=plan.revision)
        text = f"The founder now sees revision {plan.revision} of the draft, and has yet to confirm it. Answer them."
        return Reply(text, {"plan_id": plan.id, "revision": plan.revision})


class EditDraft(Drafting):
    """Change a chat's draft, which makes its next revision. What you leave out stays, and an empty value clears."""

    verb = "edit-draft"

    plan: DraftId
    revision: fields.Revision

    def run(self, actor: Actor) -> Reply:
        plan = find_plan(self.plan)
        conversation = drafts.conversation_of(plan, self.revision)
        plan = drafts.revise(conversation, actor, self.given)
        data = {"conversation_id": conversation.id, "plan_id": plan.id, "revision": plan.revision}
        return Reply(f"The draft is now at revision {plan.revision}.", data)


class ConfirmTicket(Command):
    """Create or change the ticket exactly as this revision of the draft says, with its links."""

    verb = "confirm-ticket"

    plan: DraftId
    revision: fields.Revision
    start: Annotated[bool, Arg("Queue it too, for its agent or else the board's orchestrator.")] = False

    def run(self, actor: Actor) -> Reply:
        return confirming.confirm(find_plan(self.plan), self.revision, actor, start=self.start)


class ListChats(Command):
    """List a board's chats, the most recently active first."""

    verb = "chats"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        found = list(queries.on_board(find_board(self.board, actor).slug)[:_MAX_LISTED])
        rows = [f"{each.id}  {each.card_id or 'no ticket':<10}  {each.agent}  {each.title}" for each in found]
        return Reply(
            "\n".join(rows) or "No chats. `cockpit flow chat` begins one.", [*map(queries.summary_data, found)]
        )


class ShowChat(Command):
    """Show a chat: what was said, its draft, and why a reply waits or failed."""

    verb = "show-chat"
    writes = False

    chat: ChatId

    def run(self, actor: Actor) -> Reply:
        conversation = queries.find_conversation(self.chat)
        # First, so that a reply which is said to have ended is whole.
        now = queries.standing(conversation)
        messages = list(conversation.messages.select_related("run"))
        lines = [f"{conversation.id}  {conversation.title}", *(line for each in messages for line in _lines(each))]
        data = _state_data(conversation, now) | {"messages": [*map(queries.message_data, messages)]}
        return Reply("\n".join([*lines, *_what_next(conversation, now)]), data)


class FollowChat(Command):
    """Print a chat's latest reply as it is written, and then its draft. It ends when the reply does."""

    verb = "follow-chat"
    writes = False

    chat: ChatId
    board: Annotated[Name | None, Arg("Not needed: the chat says which.", in_form=False)] = None
    since: Annotated[int | None, Field(ge=0, lt=2**62), Arg("The cursor of an earlier call.", metavar="N")] = None

    def run(self, actor: Actor) -> Reply:
        conversation = queries.find_conversation(self.chat)
        now = queries.standing(conversation)
        first, given = divmod(self.since or 0, _LINES)
        if self.since is None:
            first = conversation.messages.filter(kind=Message.Kind.SAID).latest("id").id
        lines, cursor = [now.text] if self.since is None and now.state == "waiting" else [], first * _LINES + given
        for message in conversation.messages.filter(id__gte=first, kind=Message.Kind.REPLY).select_related("run"):
            # The last line of a live reply may still grow.
            ready = _lines(message)[: -1 if message.run and not message.run.ended_at else None]
            skipped = given if message.id == first else 0
            lines += ready[skipped:]
            cursor = message.id * _LINES + max(len(ready), skipped)
        lines += [] if now.is_busy else _what_next(conversation, now)
        return Reply("\n".join(lines), _state_data(conversation, now) | {"cursor": cursor, "lines": lines})


def _state_data(conversation: Conversation, now: queries.Standing) -> dict[str, Any]:
    conversation.refresh_from_db()
    facts = {"state": now.state, "reason": now.text or None, "draft": queries.draft_data(conversation)}
    return queries.summary_data(conversation) | facts


def _lines(message: Message) -> list[str]:
    heading = f"{message.author} confirmed the draft:" if message.kind == Message.Kind.NOTE else f"{message.author}:"
    lines = ["", heading, *(f"  {line}".rstrip() for line in message.text.splitlines())]
    if message.run and message.run.outcome not in ("", Outcome.COMPLETED):
        lines.append(f"  [{message.run.get_outcome_display()}]")
    return lines


def _what_next(conversation: Conversation, now: queries.Standing) -> Iterator[str]:
    conversation.refresh_from_db()
    if plan := drafts.waiting_plan(conversation):
        start = " [--start]" if confirming.starter(conversation) else ""
        yield from ("", f"Draft {plan.id}, revision {plan.revision}", *drafts.ticket_in(plan).lines())
        yield f"To confirm it: cockpit flow confirm-ticket {plan.id} --revision {plan.revision}{start}"
    if now.text:
        yield from ("", now.text)
    if now.state in ("failed", "stopped"):
        yield f"To try again: cockpit flow retry-reply {conversation.id}"
