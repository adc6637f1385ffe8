"""Where a ticket stands, as its runtime panel tells it. It runs no git."""

from typing import Any

from django.db.models import Q

from kanban.conversations import queries as conversations
from kanban.hosting import state as hosting
from kanban.lifecycle.graph import releases
from kanban.models import Card, CardLock, Event, Link, Plan, PlanState, Role, Run, Status, WorkspaceKind
from kanban.models.card import FINISHED
from kanban.organization import tickets, verdicts
from kanban.prepared import among, prepared
from kanban.queries.documents import epoch
from kanban.storage.places import as_seen_from
from kanban.workspaces.location import location

_OF_WORK = (
    *("title", "assignee", "status", "reason", "cancelled", "ancestry", "moved_at"),
    *("commit", "merged_commit", "has_changes"),
)

_follow_ups = prepared(lambda ticket: Card.objects.filter(reworks=ticket).only(*_OF_WORK))
_live_runs = prepared(lambda: Run.objects.filter(ended_at=None, plan=None).order_by("id"))
_last_event = prepared(
    lambda card: Event.objects.filter(card=card).order_by("-id").values_list("created_at", flat=True)[:1]
)
_doubtful_links = prepared(
    lambda cards: (
        Link.objects.filter(among("child", cards), Q(parent__cancelled=True) | Q(parent__status=Status.TRIAGE))
        .select_related("parent", "child")
        .order_by("id")
    )
)


def runtime_of(card: Card) -> dict[str, Any]:
    """Of the ticket that the card is, or is part of. Times are seconds since 1970."""
    ticket = tickets.ticket_of(card)
    work = list(tickets.work_under(ticket).order_by("created_at").only(*_OF_WORK))
    family = {each.id: each for each in (ticket, *_follow_ups(ticket.id), *work)}
    live = [run for run in _live_runs() if run.card_id in family]
    plans = tickets.plans_of(ticket)
    seen = [*(each.moved_at for each in family.values()), *_last_event(ticket.id), *(run.heartbeat_at for run in live)]
    app = hosting.of(ticket)
    return {
        "task_id": ticket.id,
        "title": ticket.title,
        "status": ticket.status,
        "main_agent": _main_agent(ticket),
        "orchestrator": _orchestrator(ticket, live),
        "plan": _plan(plans),
        "approval_required": tickets.why_approval_is_required(ticket) or None,
        "work": _work(work),
        "failed_tests": [test.id for test in verdicts.failures_under(ticket)],
        "worktree": _worktree(ticket),
        "hosting": app.as_json() if app and app.is_set_up else None,
        "leases": _leases(ticket, live),
        "started_at": epoch(ticket.started_at),
        "last_activity_at": epoch(max(filter(None, seen))),
        "stop_reason": _stop_reason(ticket, plans, [*family.values()], live) or None,
    }


def _main_agent(ticket: Card) -> dict[str, Any] | None:
    chat = conversations.of_ticket(ticket)
    return {"profile": chat.agent, "state": conversations.standing(chat).state, "url": chat.url} if chat else None


def _orchestrator(ticket: Card, live: list[Run]) -> dict[str, Any] | None:
    if not tickets.is_ticket(ticket):
        return None
    own = next((run for run in live if run.engine and run.profile == ticket.assignee_id), None)
    return {"profile": ticket.assignee_id, "run_id": own.id if own else None}


def _plan(plans: list[Plan]) -> dict[str, Any] | None:
    plan = next((each for each in plans if each.revision and each.planner), None)
    if plan is None:
        return None
    return {
        "id": plan.id,
        "state": plan.state,
        "revision": plan.revision,
        "closed_by": plan.closed_by or None,
        "asks_approval": plan.asks_approval,
        "why": plan.why or None,
        "held_because": plan.held_because or None,
    }


def _work(cards: list[Card]) -> list[dict[str, Any]]:
    """Each card follows the one that handed it out."""
    places = {card.id: place for place, card in enumerate(cards)}

    def path(card: Card) -> list[int]:
        return [places[name] for name in (*card.ancestry.split("/"), card.id) if name in places]

    return [
        {
            "task_id": card.id,
            "title": card.title,
            "assignee": card.assignee_id,
            "status": card.status,
            "discarded": card.cancelled,
            "merged_back": bool(card.merged_commit) and (card.cancelled or not card.unmerged),
            "depth": len(path(card)) - 1,
        }
        for card in sorted(cards, key=path)
    ]


def _worktree(ticket: Card) -> dict[str, Any] | None:
    if ticket.workspace_kind != WorkspaceKind.WORKTREE or not ticket.branch:
        return None
    return {
        "path": str(as_seen_from(ticket, location(ticket))),
        "branch": ticket.branch,
        "base_branch": ticket.base_branch,
        "source_commit": ticket.base_commit,
        "commit": ticket.commit or ticket.base_commit,
    }


def _leases(ticket: Card, live: list[Run]) -> list[dict[str, Any]]:
    """A live run holds a slot of its role, and the locks of both its role and its card."""
    if not live:
        return []
    roles = {role.profile_id: role for role in Role.objects.filter(organization=ticket.board_id)}
    locks = list(CardLock.objects.filter(card__in=[run.card_id for run in live]))
    leases = []
    for run in live:
        role = roles.get(run.profile)
        names = {lock.name for lock in locks if lock.card_id == run.card_id} | set(role.locks if role else ())
        facts = {"run_id": run.id, "task_id": run.card_id, "profile": run.profile, "since": epoch(run.started_at)}
        leases.append(facts | {"cardinality": role.cardinality if role else None, "locks": sorted(names)})
    return leases


def _stop_reason(ticket: Card, plans: list[Plan], family: list[Card], live: list[Run]) -> str:
    """Empty while the work goes on."""
    if ticket.status in FINISHED:
        ends = "It was discarded." if ticket.cancelled else "It was finalized."
        return ends if ticket.status == Status.ARCHIVED else "It is done, and waits to be merged and finalized."
    if ticket.status == Status.BLOCKED:
        return ticket.reason
    if not ticket.halts_subcards and (plan := next((each for each in plans if each.state == PlanState.WAITING), None)):
        return f"Plan {plan.id} waits for a founder's approval."
    if ticket.status == Status.TRIAGE:
        return "It was parked." if ticket.started_at else "It has not been started."
    if ticket.status in (Status.REVIEW, Status.SCHEDULED):
        return "It waits for a founder's review." if ticket.status == Status.REVIEW else "It is scheduled for later."
    return "" if live else _what_is_stuck(family)


def _what_is_stuck(family: list[Card]) -> str:
    if blocked := next((card for card in family if card.status == Status.BLOCKED), None):
        return f"{blocked.id} is blocked: {blocked.reason}"
    for link in _doubtful_links([card.id for card in family if card.status == Status.TODO]):
        if not releases(link.parent, link.child):
            fate = "was discarded. Unlink the two, or discard it too" if link.parent.cancelled else "is in triage"
            return f"{link.child_id} waits for {link.parent_id}, which {fate}."
    return ""
