"""An orchestrator's plan, from the call that proposes it to its go.

The plan is the run's result, so it takes effect when the run is settled, and a founder's stop beats it.
"""

from typing import Any

from kanban.actor import DISPATCHER, Actor, agent_of
from kanban.errors import ForbiddenError, RefusalError
from kanban.lifecycle import gates, limits
from kanban.lifecycle.events import update
from kanban.lifecycle.moves import move
from kanban.lifecycle.results import record_result
from kanban.models import Card, Plan, Result, Run, Status
from kanban.models.plan import ORCHESTRATED
from kanban.organization import contracts, routes, tickets
from kanban.plans import accepting, proposing
from kanban.plans.document import Document, is_card_id
from profiles.models import Profile


def may_propose(run: Run) -> bool:
    return run.board.organized and not run.is_planning and tickets.is_ticket(run.own_card)


def propose(run: Run, actor: Actor, document: Document, *, asks_approval: bool, why: str) -> str:
    """Returns why the plan will wait for a founder, if it will."""
    card = run.own_card
    proposed = {"plan": document.stored(), "asks_approval": asks_approval, "why": why}
    if run.result and (run.block_kind, run.metadata) != (tickets.PLANNED, proposed):
        raise RefusalError("This run has already given its result, and the first one stands. Exit now.")
    _check(card, actor, document)
    for limit in limits.on_new_subcard(card) if document.cards else ():
        limits.require(limit, card)
    summary = document.summary or "Proposed a plan."
    record_result(card, actor, Result.WAITING, summary, block_kind=tickets.PLANNED, metadata=proposed)
    return "You asked for approval." if asks_approval else _reason_to_hold(card, run, document)


def take_plan(card: Card, run: Run) -> None:
    """As its run is settled: the plan starts, or the ticket waits for a founder's go in `triage`."""
    agent, said = agent_of(run), run.metadata
    document = Document.model_validate(said["plan"])
    update(run, metadata={})
    try:
        _check(card, agent, document)
    except RefusalError as refusal:
        if isinstance(refusal, contracts.MismatchError):
            contracts.record_mismatch(refusal, agent)
        feedback = f"The board changed before your plan was applied. {refusal}"
        return gates.send_back(card, DISPATCHER, "plan_returned", feedback, run)
    held = _reason_to_hold(card, run, document)
    decision = {"asks_approval": said["asks_approval"], "why": said["why"], "held_because": held}
    plan = proposing.propose(agent, card.board, card, document, **_authorship(run.profile), **decision)
    if not card.reworks_id:
        update(card, feedback="")
    if held or plan.asks_approval:
        return move(card, Status.TRIAGE, agent, "plan_awaited", says={"plan": plan.id, "reason": held or plan.why})
    return accepting.accept(plan, plan.revision, agent)


def _authorship(planner: str) -> dict[str, Any]:
    return {"source": ORCHESTRATED, "planner": planner}


def _check(card: Card, actor: Actor, document: Document) -> None:
    if document.original:
        raise ForbiddenError("Only a founder changes a ticket, or gives it away. Leave `original` out.")
    for planned in document.cards:
        if planned.assignee is None:
            raise RefusalError(f"Card {planned.key} has no assignee. Give it to the lead of a domain.")
        if planned.max_runtime:
            raise ForbiddenError(f"Card {planned.key}: only a founder can choose a time limit. Leave it out.")
    proposing.check(Plan(board=card.board, card=card, **_authorship(actor.name)), actor, document)


def _reason_to_hold(card: Card, run: Run, document: Document) -> str:
    """Whatever the orchestrator decided."""
    if cause := tickets.why_approval_is_required(card.original):
        return cause
    named = {name for planned in document.cards for name in planned.parents if is_card_id(name)}
    if outside := routes.in_other_tickets(card, Card.objects.filter(id__in=named).order_by("id")):
        return f"It waits for {outside[0].id}, and a dependency between tickets is a founder's to confirm."
    free = Profile.objects.filter(name__in=proposing.owners(document), confined=False).exclude(engine="").first()
    if free and Profile.objects.filter(name=run.profile, confined=True).exists():
        return f"{run.profile} is confined, and gives work to {free.name}, which is not."
    return ""
