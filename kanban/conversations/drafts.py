"""A conversation's draft: a plan with no card, so that it stands beside any plan of the ticket's own."""

import json
from typing import Any

from kanban.actor import Actor
from kanban.conversations.ticket import SOURCE, Ticket
from kanban.conversations.turns import publish
from kanban.errors import RefusalError, UsageError
from kanban.lifecycle.events import update
from kanban.lifecycle.graph import path_between
from kanban.lifecycle.relations import related_to
from kanban.models import Card, Conversation, Plan, PlanState, Status
from kanban.models.card import FINISHED
from kanban.plans.document import check_size
from kanban.plans.proposing import open_plan, require_current, store_revision
from kanban.queries.lookup import find_card, require_in_use
from profiles.secrets import digest


def waiting_plan(conversation: Conversation) -> Plan | None:
    plan = conversation.plan
    return plan if plan and plan.state == PlanState.WAITING else None


def ticket_in(plan: Plan) -> Ticket:
    return Ticket.model_validate(plan.revisions.get(number=plan.revision).document["ticket"])


def conversation_of(plan: Plan, revision: int) -> Conversation:
    """Refused unless that revision is the one to decide on."""
    if plan.source != SOURCE:
        raise RefusalError(f"{plan.id} is not the draft of a chat. `cockpit flow show-plan {plan.id}` shows it.")
    if plan.state != PlanState.WAITING:
        raise RefusalError(f"That draft is already {plan.state}. Ask in the chat for any further change.")
    require_current(plan, revision)
    return plan.conversations.select_related("board", "card").get()


def revise(conversation: Conversation, actor: Actor, given: dict[str, Any]) -> Plan:
    """Makes the next revision of its draft, or a new draft. What is not `given` stays as the draft has it."""
    plan, card = waiting_plan(conversation), conversation.card
    before = ticket_in(plan) if plan else Ticket()
    ticket = _only_changes(conversation, Ticket.model_validate(before.stored() | given))
    check(conversation, ticket, actor)
    check_size(len(json.dumps(ticket.stored(), ensure_ascii=False).encode()))
    basis, title = basis_of(card, ticket), ticket.title or conversation.about.title
    if plan is None:
        facts = {"source": SOURCE, "state": PlanState.WAITING, "planner": conversation.agent}
        plan = open_plan(actor, conversation.board, None, title=title, **facts)
    elif ticket == before and plan.revisions.filter(number=plan.revision, basis=basis).exists():
        return plan
    store_revision(plan, actor, {"ticket": ticket.stored()}, basis, title)
    update(conversation, plan=plan, title=conversation.title if card else title)
    publish(conversation, actor, "chat_drafted", plan=plan.id, revision=plan.revision)
    return plan


def basis_of(card: Card | None, ticket: Ticket) -> str:
    """A digest of the present values of what it would replace."""
    return digest(repr([getattr(card, name) for name in ticket.card_fields()])) if card else ""


def check(conversation: Conversation, ticket: Ticket, actor: Actor) -> None:
    """Raises a refusal unless it could be applied now."""
    board, card = conversation.board, conversation.card
    require_in_use(board)
    if card is None and not ticket.title:
        raise UsageError("A new ticket needs a title. Give one.")
    if card is None and ticket.steer:
        raise UsageError("There is no work to steer yet. Leave steer out, and put that in the body.")
    if card and card.status == Status.ARCHIVED:
        raise RefusalError(f"{card.id} is archived, for good. A new chat can make a new ticket.")
    if not ticket.stored():
        raise RefusalError("That would change nothing: the ticket already says so. Change a field, or drop the draft.")
    for other in (find_card(card_id, actor) for card_id in dict.fromkeys([*ticket.related, *ticket.parents])):
        if other == card:
            raise RefusalError(f"{other.id} is this ticket itself. Name only other cards.")
        if other.id in ticket.parents:
            _check_parent(conversation, other)


def _check_parent(conversation: Conversation, parent: Card) -> None:
    card = conversation.card
    if parent.board_id != conversation.board_id:
        raise RefusalError(f"{parent.id} is on board {parent.board_id}. A ticket waits only for its own board's cards.")
    if parent.cancelled:
        raise RefusalError(f"{parent.id} was discarded, so the ticket could never start. Take it out of the parents.")
    if card and card.status in FINISHED:
        raise RefusalError(f"{card.id} is finished, so it has nothing to wait for. Leave the parents out.")
    if card and (cycle := path_between(card.id, parent.id)):
        raise RefusalError(
            f"That would make a dependency cycle: {' -> '.join([*cycle, card.id])}. Relate them instead."
        )


def _only_changes(conversation: Conversation, ticket: Ticket) -> Ticket:
    card = conversation.about
    unchanged = {name: None for name, value in ticket.card_fields().items() if value == getattr(card, name)}
    present = {
        "related": set(Card.objects.filter(related_to(card.id)).values_list("id", flat=True)),
        "parents": set(card.parent_links.values_list("parent", flat=True)),
    }
    links = {
        name: [each for each in dict.fromkeys(getattr(ticket, name)) if each not in ids]
        for name, ids in present.items()
    }
    return ticket.model_copy(update=unchanged | links)
