from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.values import name_in
from kanban.models import Board
from kanban.queries.lookup import find_board
from kanban.search import find

SHOWN = 40


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    text, slug = name_in(request.GET, "q"), name_in(request.GET, "board")
    board = find_board(slug, actor_of(request)).slug if slug else None
    hits = find(text, board=board, limit=SHOWN + 1)
    context = {"text": text, "slug": slug, "hits": hits[:SHOWN], "clipped": len(hits) > SHOWN}
    if "X-Results" in request.headers:
        return render(request, "insights/hits.html", context)
    return render(request, "insights/search.html", context | {"boards": Board.objects.order_by("archived", "slug")})
