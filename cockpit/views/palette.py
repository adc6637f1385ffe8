"""What the palette finds on the server. The browser adds the pages that the bar links to."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.actions import action_bar
from kanban.models import Board, Card, SavedView
from kanban.search import find

_FOUND = 8


@require_safe
def results(request: HttpRequest) -> HttpResponse:
    text, card_id = (request.GET.get(name, "").replace("\0", "").strip()[:200] for name in ("q", "card"))
    words = text.casefold().split()

    def fits(*names: str) -> bool:
        return all(word in " ".join(names).casefold() for word in words)

    card = Card.objects.select_related("board", "assignee").filter(id=card_id).first()
    actions = action_bar(card, actor_of(request)) if card else []
    context = {
        "card": card,
        "actions": [action for action in actions if fits(action.label, action.verb)],
        "offers_graph": card and fits("show in the dependency graph"),
        "boards": [board for board in Board.objects.filter(archived=False) if fits(board.name, board.slug)][:_FOUND],
        "views": [view for view in SavedView.objects.filter(board__archived=False) if fits(view.name)][:_FOUND],
        "cards": [hit.card for hit in find(text, limit=_FOUND)],
    }
    return render(request, "views/palette.html", context)
