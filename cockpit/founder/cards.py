from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder import history
from cockpit.founder.actions import action_bar
from cockpit.founder.forms import line_to_copy
from cockpit.founder.paging import sizes
from kanban.actor import Actor
from kanban.flow.argv import compose
from kanban.flow.closing import Solve
from kanban.models import Card, Landing, Lane, Run, Status, WorkspaceKind
from kanban.models.card import FINISHED
from kanban.queries.lookup import find_card
from kanban.queries.subcards import progress
from kanban.queries.usage import totals
from kanban.queries.waiting import waits
from kanban.queries.workbench import open_questions
from kanban.workspaces.location import location

_SCREENFUL = {"comments": 30, "history": 30, "runs": 10, "parents": 15, "children": 15, "subcards": 15}


@require_safe
def page(request: HttpRequest, card_id: str) -> HttpResponse:
    actor = actor_of(request)
    card = find_card(card_id, actor)
    limits = _SCREENFUL | sizes(request)
    related = Card.objects.values("id", "title", "status", "lane", "reviews", "reworks").order_by("created_at")
    lists: dict[str, QuerySet[Any, Any]] = {
        "comments": card.comments.order_by("-id"),
        "history": card.events.exclude(kind__in=history.UNTOLD).order_by("-id"),
        "runs": card.runs.order_by("-id"),
        "parents": related.filter(child_links__child=card),
        "children": related.filter(parent_links__parent=card),
        "subcards": related.filter(under=card),
    }
    # One row too many says that there are more.
    rows = {name: list(found[: limits[name] + 1]) for name, found in lists.items()}
    shown = {name: found[: limits[name]] for name, found in rows.items()}
    runs = shown["runs"]
    live = next((run for run in runs if run.ended_at is None), None)
    questions = open_questions([card.id]).get(card.id)
    context = shown | {
        "card": card,
        "more": {name: 3 * limits[name] for name in rows if len(rows[name]) > limits[name]},
        "comments": shown["comments"][::-1],
        "history": [history.sentence(event) for event in shown["history"]],
        "actions": action_bar(card, actor),
        "operable": card.lane == Lane.FOUNDERS and card.status != Status.ARCHIVED,
        "may_wait": card.lane == Lane.FOUNDERS and card.status not in FINISHED,
        "questions": questions,
        "wait": None if questions and card.status == Status.BLOCKED else waits([card]).get(card.id),
        "live": live,
        "progress": progress([card.id]).get(card.id) if rows["subcards"] else None,
        "usage": totals(card.runs.all()) if runs else None,
        "seen": _last_observed(card, runs),
        "landing": Landing.objects.filter(card=card).first() if card.has_changes else None,
        "holding": _holding(card, actor) if card.status == Status.WITH_HUMAN else None,
        "in_worktree": card.workspace_kind == WorkspaceKind.WORKTREE,
    }
    return render(request, "founder/parts/card.html" if "X-Drawer" in request.headers else "founder/card.html", context)


def _last_observed(card: Card, runs: list[Run]) -> Run | None:
    """A follow-up works in the original's workspace, so what was seen of its run is the news of the original."""
    reworked = Run.objects.filter(card__reworks=card).order_by("-id")[: _SCREENFUL["runs"]] if card.rounds else ()
    observed = (run for run in (*runs, *reworked) if run.commit or run.verify_passed is not None)
    return max(observed, key=lambda run: run.id, default=None)


def _holding(card: Card, actor: Actor) -> dict[str, Any]:
    folder = location(card)
    return {
        "folder": folder,
        "exists": folder.is_dir(),
        "solve": line_to_copy(compose(Solve, {"task_id": card.id, "by": actor.name})),
    }
