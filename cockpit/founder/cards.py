from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Substr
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
from kanban.lifecycle.relations import related_to
from kanban.machines import placement
from kanban.models import Attachment, Card, Comment, Event, Landing, Lane, Question, Run, Status, WorkspaceKind
from kanban.models.card import FINISHED
from kanban.prepared import prepared
from kanban.queries.handoff import MARKER
from kanban.queries.lookup import find_card
from kanban.queries.subcards import progress
from kanban.queries.usage import totals_of
from kanban.queries.waiting import waits
from kanban.storage.places import as_seen_from
from kanban.transaction import one_moment
from kanban.workspaces.location import location, shared_location

_SCREENFUL = {"comments": 30, "history": 30, "runs": 10, "parents": 15, "children": 15, "related": 15, "subcards": 15}

_questions = prepared(lambda card: Question.objects.filter(wormhole__card=card, wormhole__closed_at=None))
# Most cards have none of these, and asking is far cheaper than drawing nothing.
_a_handoff = prepared(lambda card: Comment.objects.filter(card=card, body__icontains=MARKER).values_list("id")[:1])
_a_file = prepared(lambda card: Attachment.objects.filter(card=card).values_list("id")[:1])
_a_lost_file = prepared(lambda card: Event.objects.filter(card=card, kind="artifacts_not_kept").values_list("id")[:1])


@require_safe
@one_moment()
def page(request: HttpRequest, card_id: str) -> HttpResponse:
    actor = actor_of(request)
    card = find_card(card_id, actor)
    limits = _SCREENFUL | sizes(request)
    # One row too many says that there are more.
    rows = {name: _list(card.id, name=name, count=limits[name] + 1) for name in _SCREENFUL}
    shown = {name: found[: limits[name]] for name, found in rows.items()}
    runs, questions = shown["runs"], _questions(card.id)
    related = {other["id"]: other for name in ("subcards", "children", "parents") for other in shown[name]}
    context = shown | {
        "card": card,
        "more": {name: 3 * limits[name] for name in rows if len(rows[name]) > limits[name]},
        "comments": shown["comments"][::-1],
        "history": [history.sentence(event) for event in shown["history"]],
        "results": [other for other in related.values() if other["gist"] and other["status"] in FINISHED],
        "actions": action_bar(card, actor),
        "operable": card.lane == Lane.FOUNDERS and card.status != Status.ARCHIVED,
        "may_wait": card.lane == Lane.FOUNDERS and card.status not in FINISHED,
        "questions": questions,
        "wait": None if questions and card.status == Status.BLOCKED else waits([card]).get(card.id),
        "live": next((run for run in runs if run.ended_at is None), None),
        "has_handoff": card.metadata or _a_handoff(card.id),
        "has_files": _a_file(card.id) or _a_lost_file(card.id),
        "progress": progress([card.id]).get(card.id) if rows["subcards"] else None,
        "usage": totals_of(card),
        "seen": _last_observed(card, runs),
        "landing": Landing.objects.filter(card=card).first() if card.has_changes else None,
        "holding": _holding(card, actor) if card.status == Status.WITH_HUMAN else None,
        "placement": placement.facts_of(card),
        "folder": as_seen_from(card, shared_location(card)) if card.files_on_id else None,
        "in_worktree": card.workspace_kind == WorkspaceKind.WORKTREE,
    }
    return render(request, "founder/parts/card.html" if "X-Drawer" in request.headers else "founder/card.html", context)


@prepared
def _list(card: Any, *, name: str, count: int) -> QuerySet[Any, Any]:
    gist = Substr("summary", 1, 600, output_field=TextField())
    related = Card.objects.values("id", "title", "status", "lane", "assignee", "reviews", "reworks", gist=gist)
    lists: dict[str, QuerySet[Any, Any]] = {
        "comments": Comment.objects.filter(card=card).order_by("-id"),
        "history": Event.objects.filter(~Q(kind__in=history.UNTOLD), card=card).order_by("-id"),
        "runs": Run.objects.filter(card=card).order_by("-id"),
        "parents": related.filter(child_links__child=card).order_by("created_at"),
        "children": related.filter(parent_links__parent=card).order_by("created_at"),
        "related": related.filter(related_to(card)).order_by("created_at"),
        "subcards": related.filter(under=card).order_by("created_at"),
    }
    return lists[name][:count]


def _last_observed(card: Card, runs: list[Run]) -> Run | None:
    """A follow-up works in the original's workspace, so what was seen of its run is the news of the original."""
    reworked = Run.objects.filter(card__reworks=card).order_by("-id")[: _SCREENFUL["runs"]] if card.rounds else ()
    observed = (run for run in (*runs, *reworked) if run.commit or run.verify_passed is not None)
    return max(observed, key=lambda run: run.id, default=None)


def _holding(card: Card, actor: Actor) -> dict[str, Any]:
    folder = location(card)
    return {
        "folder": as_seen_from(card, folder),
        "exists": folder.is_dir(),
        "among_workers": settings.COCKPIT_CLUSTER,
        "solve": line_to_copy(compose(Solve, {"task_id": card.id, "by": actor.name})),
    }
