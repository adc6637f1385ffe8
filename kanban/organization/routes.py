"""Who may give work to whom on a board with an organization. Routes bind agents, and never a founder."""

from collections.abc import Iterable

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError
from kanban.lifecycle.results import says_fail
from kanban.models import Board, Card, Lane, Layer, Role, Run
from kanban.organization import tickets
from kanban.organization.roles import role_of, role_on
from profiles.models import Profile

PLAN_COMMAND = "kanban_propose_plan, or `cockpit flow propose-plan --document JSON --approval A --why TEXT`"


def check_new_card(board: Board, actor: Actor, taker: Profile | None, parents: list[Card]) -> None:
    if not board.organized or actor.role not in ("run", "chat"):
        return
    run = actor.run
    # A card for a person, or for nobody, starts nothing.
    if taker and taker.engine:
        if run and run.own_card.reviews and run.own_card.reviews.assignee_id == taker.name:
            return  # It becomes the rework that the review asks for.
        check_route(board, actor, taker.name)
        if run and orchestrates(run):
            _check_needs_no_approval(run)
    if run and role_of(board.slug, run.profile):
        _check_within_ticket(run, parents)
        _check_no_fail_unseen(run, parents)
    elif parents and taker and role_of(board.slug, taker.name):
        raise ForbiddenError(f"{_BETWEEN_TICKETS} Leave the parent out, and say in the body what it should wait for.")


def check_link(actor: Actor, parent: Card, child: Card) -> None:
    if (run := actor.run) and role_on(run.board, run.profile):
        _check_within_ticket(run, [parent, child])


def check_route(board: Board, actor: Actor, taker_name: str) -> None:
    giver = role_of(board.slug, actor.run.profile) if actor.run else None
    taker = role_of(board.slug, taker_name)
    if way := _way_round(giver, taker) if giver else _way_in(board, actor.run, taker):
        raise ForbiddenError(f"{actor.name} has no route to {taker_name}. {way}")


def hands_out(run: Run) -> bool:
    """Whether its cards enter lane `h`, to be reviewed as part of its own."""
    role = role_on(run.board, run.profile)
    return run.profile == run.board.orchestrator_id or bool(role and role.layer != Layer.SPECIALIST)


def orchestrates(run: Run) -> bool:
    role = role_on(run.board, run.profile)
    return role is not None and role.layer == Layer.ORCHESTRATOR


def takers(giver: Role) -> list[Role]:
    roles = Role.objects.filter(organization=giver.organization_id).select_related("domain")
    return [role for role in roles if _is_route(giver, role)]


def in_other_tickets(card: Card, others: Iterable[Card]) -> list[Card]:
    ticket = tickets.ticket_of(card)
    return [other for other in others if not _is_part_of(ticket, other)]


def _is_part_of(ticket: Card, card: Card) -> bool:
    top = tickets.ticket_of(card)
    # A card that an agent left in the pool is under the ticket, until a founder makes a ticket of it.
    return top == ticket or (f"{ticket.id}/" in top.ancestry and not tickets.is_ticket(top))


def _is_route(giver: Role, taker: Role) -> bool:
    if taker.layer == Layer.LEAD:
        return taker.domain_id == giver.domain_id if giver.layer == Layer.SPECIALIST else taker.id != giver.id
    return taker.layer == Layer.SPECIALIST and giver.layer == Layer.LEAD and taker.domain_id == giver.domain_id


def _way_round(giver: Role, taker: Role | None) -> str:
    """Empty when there is a route."""
    if taker and _is_route(giver, taker):
        return ""
    if giver.layer == Layer.SPECIALIST:
        lead = _lead_of(giver)
        return f"A role reaches everyone else through its own lead. Give the card to {lead}, or say it in your result."
    if taker and taker.layer == Layer.SPECIALIST:
        return f"Only its own lead gives it work. Give the card to {_lead_of(taker)}."
    choice = f"Give the card to one of: {', '.join(role.profile_id for role in takers(giver)) or 'nobody yet'}."
    if taker is None:
        return f"That profile is not in the organization. {choice}"
    if taker.layer == Layer.LEAD:
        return f"A ticket has one lead for each domain. {choice}"
    report = " To reach the orchestrator, say it in your result." * (giver.layer == Layer.LEAD)
    return f"A ticket has one orchestrator. {choice}{report}"


def _way_in(board: Board, run: Run | None, taker: Role | None) -> str:
    """For an agent that is no part of the organization."""
    if taker is None:
        return ""
    if run and (run.own_card.lane == Lane.HANDED_OUT or tickets.is_ticket(tickets.ticket_of(run.own_card))):
        return "Only the organization's own roles hand out work inside a ticket. Say what you need in your result."
    if taker.layer == Layer.ORCHESTRATOR:
        return ""
    return f"Work enters the organization as a ticket. Give the card to {board.orchestrator_id}."


def _lead_of(role: Role) -> str:
    return Role.objects.filter(domain=role.domain_id, layer=Layer.LEAD).values_list("profile", flat=True)[0]


def _check_needs_no_approval(run: Run) -> None:
    if run.block_kind == tickets.PLANNED:
        raise ForbiddenError("This run has proposed its plan, which is all that it hands out. Exit now.")
    if cause := tickets.why_approval_is_required(tickets.ticket_of(run.own_card)):
        raise ForbiddenError(f"{cause} So hand out work only in a plan: {PLAN_COMMAND}.")


def _check_no_fail_unseen(run: Run, parents: list[Card]) -> None:
    """Made a moment earlier, the card would have been discarded with the rest that waited for the test."""
    for test in parents:
        if test.completed_at and test.completed_at > run.started_at and says_fail(test.metadata):
            raise RefusalError(
                f"{test.assignee_id} has just reported FAIL on {test.id}, so nothing can wait for that test. "
                f"Read it with `cockpit kanban show {test.id}`. For a card that mends the fault, leave that parent out."
            )


_BETWEEN_TICKETS = "A dependency between tickets waits for a founder."


def _check_within_ticket(run: Run, cards: list[Card]) -> None:
    if outside := in_other_tickets(run.own_card, cards):
        way = "Ask for it with kanban_ask, or `cockpit flow wormhole`."
        if orchestrates(run):
            way = "Name it as a parent in a plan, which then waits for approval."
        raise ForbiddenError(f"{outside[0].id} is no part of your ticket. {_BETWEEN_TICKETS} {way}")
