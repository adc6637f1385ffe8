"""Granting slots to planning runs and conversations' turns. They spend budget as any run does, but move no card."""

from copy import copy

from kanban.actor import DISPATCHER
from kanban.conversations import turns
from kanban.conversations.queries import why_it_waits
from kanban.dispatch.claim import engine_of, new_run
from kanban.dispatch.slots import Slots
from kanban.lifecycle import limits
from kanban.lifecycle.events import update
from kanban.machines.placement import lender_here, slots_on
from kanban.models import Card, Conversation, Machine, Message, Plan, PlanState, Run
from kanban.plans import drafting
from kanban.plans.ending import close, tell
from kanban.prepared import prepared
from kanban.transaction import announce, write
from profiles.models import Profile

_queued = prepared(
    lambda: (
        Plan.objects.filter(state=PlanState.QUEUED)
        .values_list("board")
        .union(Conversation.objects.filter(due_at__isnull=False).values_list("board"), all=True)[:1]
    )
)


def any_queued() -> bool:
    return bool(_queued())


def queue_automatic_plans() -> None:
    for board in drafting.boards_due():
        if drafting.next_to_decompose(board):
            with write():
                # Read again under the lock.
                due = drafting.boards_due().filter(slug=board.slug).first()
                if due and (card := drafting.next_to_decompose(due)):
                    drafting.request(card, DISPATCHER, "decompose", due.orchestrator_id)


def claim_planning(machine: Machine) -> Run | None:
    """A turn comes first, as a founder is waiting for it, and then the plans that a founder asked for."""
    with write(quietly=True):
        slots = slots_on(machine)
        if not slots.machine_is_full and (run := _claim_turn(slots, machine)):
            return run
        queued = Plan.objects.filter(state=PlanState.QUEUED).select_related("card__board")
        for plan in [] if slots.machine_is_full else queued.order_by("automatic", "created_at"):
            assert plan.card is not None  # Only a card is planned by an agent.
            planner = Profile.objects.filter(name=plan.planner).exclude(engine="").first()
            if planner and slots.hold_on_plan(plan):
                continue
            lender = lender_here(slots, planner, set(plan.runs.values_list("lender", flat=True))) if planner else None
            if planner and not lender:
                continue
            announce()
            if planner is None or lender is None:
                close(plan, DISPATCHER, PlanState.FAILED, f"{plan.planner} is no longer an agent's profile.")
            elif limit := next((each for each in limits.on_new_run(_as_if(planner, plan.card)) if each.spent), None):
                limit.stop(plan.card)
                slots = slots_on(machine)
            else:
                return _start(plan, plan.card, planner, lender, machine)
    return None


def _start(plan: Plan, card: Card, planner: Profile, lender: Profile, machine: Machine) -> Run:
    run = new_run(card, planner, machine, plan=plan, **engine_of(lender, card))
    update(plan, state=PlanState.DRAFTING)
    tell(plan, DISPATCHER, "planning", run=run, run_id=run.id, planner=planner.name)
    return run


def _claim_turn(slots: Slots, machine: Machine) -> Run | None:
    for conversation in Conversation.objects.filter(due_at__isnull=False).order_by("due_at"):
        if conversation.runs.filter(ended_at=None).exists() or why_it_waits(conversation, slots):
            continue
        agent, about = Profile.objects.get(name=conversation.agent), conversation.about
        if (lender := lender_here(slots, agent, conversation.tried)) is None:
            continue
        run = new_run(conversation, agent, machine, **engine_of(lender, about))
        conversation.messages.create(kind=Message.Kind.REPLY, author=agent.name, run=run)
        update(conversation, due_at=None)
        turns.publish(conversation, DISPATCHER, "chat_turn_started", run_id=run.id)
        announce()
        return run
    return None


def _as_if(planner: Profile, card: Card) -> Card:
    """A copy that the planner owns, since the run spends the planner's budgets and not the owner's."""
    owned = copy(card)
    owned.assignee = planner
    return owned
