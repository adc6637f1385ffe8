from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from cockpit.access import actor_of
from cockpit.founder import history
from cockpit.founder.actions import quick_actions
from cockpit.founder.paging import sizes
from kanban import visits
from kanban.errors import UsageError
from kanban.models import Board
from kanban.queries import workbench
from kanban.queries.waiting import waits
from kanban.transaction import one_moment


class _Section(NamedTuple):
    heading: str
    icon: str
    verbs: tuple[str, ...] = ()


# Most urgent first.
_SECTIONS = {
    "wormholes": _Section("Open wormholes", "wormhole"),
    "reviews": _Section("In review", "review", ("request-changes", "approve")),
    "gave-up": _Section("Gave up", "blocked"),
    "unlanded": _Section("Could not be merged", "branch", ("reopen", "finalize", "merge")),
    "stranded": _Section("Stranded", "alert", ("discard",)),
    "held": _Section("What I hold", "with_human", ("unblock", "promote", "start")),
    "finalize": _Section("Awaiting finalize", "done", ("finalize", "merge")),
    "blocked": _Section("Blocked", "blocked", ("unblock",)),
    "assigned": _Section("Assigned, awaiting a go", "todo", ("promote",)),
    "pool": _Section("The pool", "triage", ("claim", "assign", "start")),
}
_NEWS = {
    "finished": ("completed", "approved"),
    "put up for review": ("review_requested",),
    "merged": ("merged",),
    "asked a question": ("wormhole_opened",),
    "gave up": ("gave_up",),
    "reached a limit": ("limit_reached",),
    "failed to verify": ("verify_failed",),
    "failed to merge": ("merge_failed",),
    "new": ("created",),
    "commented on": ("commented",),
}


@require_safe
@one_moment()
def page(request: HttpRequest) -> HttpResponse:
    if not Board.objects.exists():
        return render(request, "founder/welcome.html")
    actor = actor_of(request)
    # Read first, so that what happens while the page is drawn is still news.
    newest = visits.newest_event()
    buckets = workbench.buckets(actor.name, sizes(request))
    cards = {key: bucket.cards for key, bucket in buckets.items()}
    about: dict[str, dict[str, Any]] = {
        "questions": workbench.open_questions([card.id for card in cards["wormholes"] + cards["gave-up"]]),
        "seen": workbench.last_observed(cards["reviews"] + cards["finalize"]),
        "reviewer": workbench.reviewers(cards["reviews"]),
        "fault": workbench.landing_faults(cards["unlanded"]),
        "wait": waits(cards["stranded"]),
    }
    sections = [
        {
            "bucket": buckets[key],
            "heading": section.heading,
            "icon": section.icon,
            "items": [
                {"card": card, "actions": quick_actions(card, actor, section.verbs)}
                | {name: by_card.get(card.id) for name, by_card in about.items()}
                for card in cards[key]
            ],
        }
        for key, section in _SECTIONS.items()
    ]
    context = {
        "urgent": [each for each in sections[:5] if each["items"]],
        "later": [each for each in sections[5:] if each["items"]],
        "runs": workbench.live_runs(),
        "unpushed": workbench.unpushed(),
        "newest": newest,
    }
    return render(request, "founder/workbench.html", context | _news(actor.name, newest))


def _news(founder: str, newest: int) -> dict[str, Any]:
    news = visits.news_for(founder, newest)
    if news is None:
        return {}
    counts = {words: sum(news.cards.get(kind, 0) for kind in kinds) for words, kinds in _NEWS.items()}
    return {
        "news": news,
        "tally": [(count, words) for words, count in counts.items() if count],
        "told": [(event.card, history.sentence(event)) for event in news.latest],
    }


@require_POST
def visit(request: HttpRequest) -> HttpResponse:
    through = request.POST.get("through", "")
    if not (through.isdecimal() and len(through) < 19):
        raise UsageError("This form is damaged. Reload the page, and try again.")
    visits.record_visit(actor_of(request).name, int(through), caught_up="caught-up" in request.POST)
    return HttpResponse(status=204)
