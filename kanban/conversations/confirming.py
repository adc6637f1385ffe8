"""Applying a draft, whole or not at all, through the verbs that a founder could have typed."""

from kanban.actor import Actor
from kanban.conversations import drafts
from kanban.conversations.ticket import PROSE, Ticket
from kanban.conversations.turns import publish
from kanban.errors import RefusalError
from kanban.flow.command import Reply, standing
from kanban.flow.creating import Create
from kanban.flow.editing import AddLink, Edit
from kanban.flow.intake import Promote
from kanban.lifecycle.events import record, update
from kanban.lifecycle.relations import relate
from kanban.models import Card, Conversation, Message, Plan, PlanState, Status
from kanban.organization import tickets
from kanban.queries.lookup import find_card, find_owner


def confirm(plan: Plan, revision: int, actor: Actor, *, start: bool = False) -> Reply:
    conversation = drafts.conversation_of(plan, revision)
    shown, ticket, card = plan.revisions.get(number=revision), drafts.ticket_in(plan), conversation.card
    # Cards may have changed since it was proposed.
    drafts.check(conversation, ticket, actor)
    if shown.basis != drafts.basis_of(card, ticket):
        raise RefusalError(
            f"{card} was changed after revision {revision}, which would overwrite that. Compare them and save the "
            f"draft again, with its Edit button or `cockpit flow edit-draft {plan.id} --revision {revision}`."
        )
    if start and not starter(conversation):
        cause = f"{card} has already left triage" if card and card.status != Status.TRIAGE else "No agent would run it"
        raise RefusalError(f"{cause}. Leave --start out{'' if card else ', or give the board an orchestrator'}.")

    said = f"Changed {card}." if card else ""
    told = _change(card, ticket, actor) if card else ""
    if card is None:
        card = _create(conversation, ticket, actor)
        said = f"Created {card}."
    for other in ticket.related:
        relate(card, find_card(other, actor), actor)
    card.refresh_from_db()
    if start:
        _start(card, starter(conversation), actor)
    text = f"{said} {told or standing(card).text.replace(card.id, 'It', 1)}"

    update(plan, state=PlanState.ACCEPTED, closed_by=actor.name, made={"ticket": card.id})
    update(conversation, card=card, title=card.title)
    conversation.messages.create(kind=Message.Kind.NOTE, author=actor.name, text=text, plan=plan, revision=revision)
    publish(conversation, actor, "chat_confirmed", plan=plan.id, revision=revision, task_id=card.id)
    return Reply(text, standing(card, conversation_id=conversation.id, plan_id=plan.id).data)


def starter(conversation: Conversation) -> str:
    """The agent that starting the ticket would give it to. Empty if it cannot be started."""
    card = conversation.about
    owner = card.assignee or conversation.board.orchestrator
    return owner.name if owner and owner.engine and card.status == Status.TRIAGE else ""


def reaches_the_work(card: Card, ticket: Ticket) -> bool:
    """Whether its owner must hear of it. Work that has not begun will read the ticket as it then is."""
    return bool(ticket.steer or (card.started_at and ticket.card_fields().keys() & PROSE.keys()))


def _create(conversation: Conversation, ticket: Ticket, actor: Actor) -> Card:
    place = {"board": conversation.board_id, "tenant": conversation.tenant or None, "source": f"chat {conversation.id}"}
    made = Create.from_values(ticket.card_fields() | place | {"parents": ticket.parents}).run(actor)
    card = find_card(made.data["id"], actor)
    update(card, title_shared=False)  # An agent wrote it.
    return card


def _change(card: Card, ticket: Ticket, actor: Actor) -> str:
    """Returns how the change reaches the work, if it must."""
    if changes := ticket.card_fields():
        Edit.from_values({"task_id": card.id, **changes}).apply(card, actor)
        update(card, title_shared=card.title_shared and "title" not in changes)
    for parent in ticket.parents:
        AddLink.from_values({"parent_id": parent, "child_id": card.id}).run(actor)
    if not reaches_the_work(card, ticket):
        return ""
    changed = ", ".join(label.lower() for name, label in PROSE.items() if name in changes)
    news = f"I changed the ticket's {changed}. Read it again, and bring the work in line." if changed else ""
    return tickets.steer(find_card(card.id, actor), actor, f"{ticket.steer}\n\n{news}".strip())


def _start(card: Card, owner: str, actor: Actor) -> None:
    if card.assignee_id != owner:
        update(card, assignee=find_owner(owner))
        record(card, actor, "assigned", assignee=owner)
    Promote(task_id=card.id).run(actor)
    card.refresh_from_db()
