from typing import Any

from django.db.models import Exists, OuterRef
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder import refreshes
from cockpit.founder.forms import VerbForm
from cockpit.views import layouts, toolbar
from kanban.models import Board
from kanban.queries.columns import unclaimed
from kanban.queries.lookup import find_board
from kanban.queries.portal import portal
from kanban.queries.views import LANES, View
from kanban.transaction import one_moment
from profiles.models import Tenant

_MIRRORS = {"t": "q", "th": "h"}


@require_safe
def page(request: HttpRequest, slug: str) -> HttpResponse:
    return refreshes.shared(request, lambda: _draw(request, slug))


@one_moment()
def _draw(request: HttpRequest, slug: str) -> HttpResponse:
    """Columns are read one by one, so a card that moved meanwhile could otherwise be in two of them, or in none."""
    board = find_board(slug, actor_of(request))
    if (request.GET.get("lane") or "q") not in LANES:
        raise Http404
    view = View.read(request.GET)
    context = {"board": board, "view": view, "lane": view.lane, "lanes": toolbar.lanes(view)}
    context["unclaimed"] = unclaimed(slug)
    if view.lane in _MIRRORS:
        return render(request, "founder/mirror.html", context | _mirror(request, board, _MIRRORS[view.lane]))
    context |= toolbar.controls(board, view) | layouts.lay_out(request, board, view)
    return render(request, "founder/board.html", context)


def _mirror(request: HttpRequest, board: Board, lane: str) -> dict[str, Any]:
    tenants = list(Tenant.objects.filter(Exists(board.cards.filter(tenant=OuterRef("slug")))))
    chosen = request.GET.get("tenant") or (tenants[0].slug if tenants else "")
    known = any(tenant.slug == chosen for tenant in tenants)
    return {"tenants": tenants, "chosen": chosen, "portal": known and portal(chosen, board=board.slug, lane=lane)}


@require_safe
def settings(request: HttpRequest, slug: str) -> HttpResponse:
    given = request.GET.copy()
    given["slug"] = slug
    return render(request, "verbs/page.html", {"form": VerbForm.opened("set-board", actor_of(request), given)})
