"""Reading plans."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from kanban.dispatch import health
from kanban.errors import NotFoundError
from kanban.machines.placement import slots_anywhere
from kanban.models import Card, Plan, PlanState, Status
from kanban.models.plan import OPEN_STATES
from kanban.plans.document import Document
from kanban.plans.proposing import owner_after, workspace_of
from kanban.queries.documents import epoch


def find_plan(name: str) -> Plan:
    """By its id, or by the id of its original, which means that card's newest plan."""
    plans = Plan.objects.select_related("board", "card").order_by("-created_at")
    if plan := (plans.filter(card=name) if name.startswith("t_") else plans.filter(id=name)).first():
        return plan
    raise NotFoundError(f"There is no plan {'for ' * name.startswith('t_')}{name}. `cockpit flow plans` lists them.")


def waiting_plans() -> QuerySet[Plan]:
    """Those that wait for a founder's decision, oldest first."""
    return open_plans().filter(state=PlanState.WAITING)


def open_plans() -> QuerySet[Plan]:
    return (
        Plan.objects.filter(state__in=OPEN_STATES, board__archived=False).select_related("board").order_by("created_at")
    )


def plan_on(card: Card) -> Plan | None:
    """What a card's page says about planning: its open plan, or the last one if that failed."""
    newest = card.plans.order_by("-created_at").first() if card.status == Status.TRIAGE else None
    return newest if newest and (newest.is_open or newest.state == PlanState.FAILED) else None


def document_of(plan: Plan, revision: int | None = None) -> Document:
    """Empty until there is a first revision."""
    found = plan.revisions.filter(number=revision or plan.revision).first()
    if revision and found is None:
        raise NotFoundError(f"{plan.id} has no revision {revision}. Its newest is {plan.revision}.")
    return Document.model_validate(found.document if found else {})


def standing_of(plan: Plan) -> str:
    match plan.state:
        case PlanState.QUEUED:
            hold = slots_anywhere().hold_on_plan(plan)
            cause = hold.reason if hold else health.trouble() or "It is about to start."
            return f"It waits for a run of {plan.planner}. {cause}"
        case PlanState.DRAFTING:
            return f"{plan.planner} is drafting it."
        case PlanState.WAITING:
            return "It waits for a founder to accept or reject it."
        case PlanState.FAILED:
            return f"The planning run of {plan.planner} failed, and is not tried again. {plan.reason}"
    if plan.state == PlanState.ACCEPTED and plan.asks_approval is False and not plan.held_because:
        return f"It started without approval, as {plan.planner} decided."
    return f"It was {plan.state} by {plan.closed_by}. {plan.reason}".strip()


def fate_of_original(plan: Plan, document: Document) -> str:
    """What accepting does to the card that the plan is for."""
    owner = owner_after(plan, document)
    waits = "waits for every new card, and " if document.cards else ""
    if owner is None:
        return f"It {waits}stays in the pool, as it has no owner and the board has no orchestrator."
    return f"It {waits}{'then ' * bool(waits)}goes to {owner}."


def plan_data(plan: Plan) -> dict[str, Any]:
    return {
        "id": plan.id,
        "plan_id": plan.id,
        "board": plan.board_id,
        "task_id": plan.card_id,
        "title": plan.title,
        "source": plan.source,
        "state": plan.state,
        "revision": plan.revision,
        "planner": plan.planner or None,
        "reason": plan.reason or None,
        "asks_approval": plan.asks_approval,
        "why": plan.why or None,
        "held_because": plan.held_because or None,
        "cards": plan.made,
        "created_by": plan.created_by,
        "created_at": epoch(plan.created_at),
    }


def plan_page(plan: Plan, document: Document, revision: int) -> Iterator[str]:
    """The lines of the plan, for a terminal."""
    yield f"{plan.id}  {plan.title}"
    yield f"Board {plan.board_id}, from {plan.source}, revision {revision} of {plan.revision}. {standing_of(plan)}"
    if plan.why:
        yield f"{plan.planner} {'asked for' if plan.asks_approval else 'saw no need for'} approval:"
        yield from (*_quoted(plan.why), *filter(None, [plan.held_because]))
    if document.summary:
        yield from ("", *_quoted(document.summary))
    if document.ticket:
        yield from ("", *document.ticket.lines())
    for card in document.in_order():
        made = f" ({plan.made[card.key]})" if card.key in plan.made and revision == plan.revision else ""
        facts = {"owner": card.assignee or "the pool", "after": card.parents, "workspace": workspace_of(card, plan)}
        facts |= card.model_dump(include={"priority", "skills", "locks", "verify", "max_runtime"})
        facts["input"] = json.dumps(card.input, ensure_ascii=False) if card.input else ""
        yield from ("", f"{card.key}{made}: {card.title}", f"  {_facts(facts)}", *_quoted(card.body))
        for label, text in (("Wanted", card.wanted), ("Context", card.context)):
            yield from _quoted(f"{label}: {text}" if text else "")
    if document.cancels:
        yield from ("", f"It discards: {', '.join(document.cancels)}")
    if plan.card and revision:
        rewrite = document.original
        yield from ("", f"original ({plan.card_id}): {(rewrite and rewrite.title) or plan.card.title}")
        yield from [f"  {fate_of_original(plan, document)}"] * plan.is_open
        yield from _quoted(rewrite.body if rewrite else "")
    if plan.state == PlanState.WAITING and revision == plan.revision:
        yield from ("", f"To apply it: cockpit flow accept-plan {plan.id} --revision {revision}")


def _facts(facts: dict[str, Any]) -> str:
    shown = {name: ", ".join(value) if isinstance(value, list) else value for name, value in facts.items() if value}
    return "; ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())


def _quoted(text: str) -> list[str]:
    return [f"  | {line}".rstrip() for line in text.splitlines()]
