"""Ending a plan without applying it."""

from typing import Any

from kanban.actor import Actor
from kanban.lifecycle.events import record, record_general, update
from kanban.models import Card, Plan, PlanState
from kanban.models.plan import OPEN_STATES


def tell(plan: Plan, actor: Actor, kind: str, **payload: Any) -> None:
    """In the history of its original, or else of its board."""
    if plan.card:
        record(plan.card, actor, kind, plan=plan.id, **payload)
    else:
        record_general(plan.board, actor, kind, plan=plan.id, **payload)


def close(plan: Plan, actor: Actor, state: PlanState, reason: str) -> None:
    """Its planning run, if one is live, is stopped."""
    plan.runs.filter(ended_at=None, stopped_by="").update(stopped_by=actor.name)
    update(plan, state=state, closed_by=actor.name, reason=reason)
    tell(plan, actor, f"plan_{state}", reason=reason)


def withdraw_from(card: Card, actor: Actor) -> None:
    """For a card that is leaving triage."""
    for plan in card.plans.filter(state__in=OPEN_STATES):
        close(plan, actor, PlanState.WITHDRAWN, f"{card.id} left triage.")
