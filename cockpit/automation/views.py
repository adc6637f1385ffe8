"""What a board does by itself: its routines, stages and connectors."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from kanban.folders import public_url
from kanban.queries.lookup import find_board


@require_safe
def page(request: HttpRequest, slug: str) -> HttpResponse:
    board = find_board(slug, actor_of(request))
    return render(request, "automation/page.html", {"board": board, "address": public_url()})
