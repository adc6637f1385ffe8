"""Plans that an agent drafts: asking for one, and taking what its planning run proposed."""

import re

from django.db.models import Exists, OuterRef, Q, QuerySet

from kanban.actor import DISPATCHER, Actor, agent_of
from kanban.errors import RefusalError
from kanban.lifecycle.events import update
from kanban.models import Board, Card, Lane, Plan, PlanState, Resume, Run, Status, Wormhole
from kanban.organization import contracts
from kanban.plans.document import Document, read
from kanban.plans.ending import close, tell
from kanban.plans.proposing import add_revision, open_plan
from kanban.queries.lookup import find_profile
from profiles.models import Profile

_FENCED = re.compile(r"^```\w*\n((?:(?!```).*\n)*)```\s*\Z", re.MULTILINE)


def request(card: Card, actor: Actor, source: str, planner: str | None, note: str = "") -> Plan:
    """Queues a planning run. The planner is the one named, else the board's orchestrator, else the card's agent."""
    owner = card.assignee_id if card.assignee and card.assignee.engine else None
    name = planner or card.board.orchestrator_id or owner
    if name is None:
        raise RefusalError(
            f"No agent is there to plan {card.id}. Give --planner PROFILE, or run "
            f"`cockpit flow set-board {card.board_id} --orchestrator PROFILE`."
        )
    if not find_profile(name).engine:
        raise RefusalError(f"{name} has no engine, so it cannot plan. Give an agent's profile as --planner.")
    facts = {"planner": name, "note": note, "automatic": actor.role == "system"}
    plan = open_plan(actor, card.board, card, title=card.title, source=source, state=PlanState.QUEUED, **facts)
    tell(plan, actor, "plan_requested", planner=name, note=note)
    return plan


def boards_due() -> QuerySet[Board]:
    """Those that decompose by themselves. They take one card at a time, so a backlog leaves slots for work."""
    busy = Plan.objects.filter(board=OuterRef("pk"), automatic=True, state__in=(PlanState.QUEUED, PlanState.DRAFTING))
    boards = Board.objects.filter(auto_decompose=True, paused=False, archived=False).exclude(orchestrator__engine="")
    return boards.filter(~Exists(busy), orchestrator__isnull=False)


def next_to_decompose(board: Board) -> Card | None:
    """A founder's own card that was never worked on or planned, and that no person holds or must answer for."""
    founders = Profile.objects.filter(user__isnull=False).values("name")
    fresh = board.cards.filter(lane=Lane.FOUNDERS, status=Status.TRIAGE, started_at=None, resume=Resume.WORK)
    return (
        fresh.filter(under=None, made_by=None, stage=None, created_by__in=founders)
        .filter(Q(assignee=None) | (Q(assignee__user=None) & ~Q(assignee__engine="")))
        .filter(~Exists(Plan.objects.filter(card=OuterRef("id"))))
        .filter(~Exists(Wormhole.objects.filter(card=OuterRef("id"), closed_at=None)))
        .order_by("-priority", "created_at")
        .first()
    )


def take_last_words(plan: Plan, run: Run) -> str:
    """A program with no tools ends its output with the plan. Returns why that was no plan, if it was none."""
    try:
        add_revision(plan, agent_of(run), _from_last_words(run.summary))
    except RefusalError as refusal:
        if isinstance(refusal, contracts.MismatchError):
            contracts.record_mismatch(refusal, agent_of(run))
        return f"It proposed no plan that can be used. {refusal}"
    return ""


def conclude(plan: Plan, run: Run, *, go_on: bool) -> None:
    """After its run has ended. With no proposal, the plan has failed unless another run may `go_on` with it."""
    if plan.revision:
        update(plan, state=PlanState.WAITING)
        tell(plan, agent_of(run), "plan_proposed")
    elif go_on:
        update(plan, state=PlanState.QUEUED)
        tell(plan, DISPATCHER, run.outcome, run=run, error=run.error)
    else:
        close(plan, DISPATCHER, PlanState.FAILED, run.error or run.get_outcome_display())


def _from_last_words(words: str) -> Document:
    fenced = _FENCED.search(words)
    candidates = (fenced[1] if fenced else words, words.strip().rpartition("\n")[2])
    if text := next((each for each in candidates if each.lstrip().startswith(("{", "["))), None):
        return read(text)
    raise RefusalError(f"It neither called propose-plan nor ended with JSON. Its last words were: {words[-300:]!r}")
