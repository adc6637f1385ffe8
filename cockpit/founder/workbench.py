from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.actions import quick_actions
from cockpit.founder.paging import sizes
from kanban.models import Board
from kanban.queries import workbench
from kanban.queries.waiting import waits

# A bucket's heading, icon and buttons, and what it says when empty. With nothing to say, an empty one is left out.
_BUCKETS: dict[str, tuple[str, str, tuple[str, ...], str]] = {
    "wormholes": ("Open wormholes", "wormhole", (), "No agent is waiting for an answer."),
    "reviews": ("In review", "review", ("request-changes", "approve"), ""),
    "stranded": ("Stranded", "alert", ("discard",), ""),
    "held": ("What I hold", "with_human", ("unblock", "promote", "start"), "You hold no card."),
    "finalize": ("Awaiting finalize", "done", ("merge", "finalize"), "No finished work is waiting for you."),
    "blocked": ("Blocked", "blocked", ("unblock",), ""),
    "assigned": ("Assigned, awaiting a go", "todo", ("promote",), ""),
    "pool": ("The pool", "triage", ("claim", "assign", "start"), "Every card has an owner."),
}


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    boards = list(Board.objects.values_list("slug", flat=True))
    if not boards:
        return render(request, "founder/welcome.html")
    actor = actor_of(request)
    buckets = workbench.buckets(actor.name, boards, sizes(request))
    questions = workbench.open_questions([card.id for card in buckets["wormholes"].cards])
    stranded = waits(buckets["stranded"].cards)
    sections: list[dict[str, Any]] = []
    for key, (heading, icon, verbs, when_empty) in _BUCKETS.items():
        bucket = buckets[key]
        rows = [
            (card, quick_actions(card, actor, verbs), questions.get(card.id), stranded.get(card.id))
            for card in bucket.cards
        ]
        if rows or when_empty:
            sections.append({"bucket": bucket, "heading": heading, "icon": icon, "rows": rows, "empty": when_empty})
    context = {"sections": sections, "runs": workbench.live_runs(), "unpushed": workbench.unpushed()}
    return render(request, "founder/workbench.html", context)
