from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from cockpit.founder.paging import sizes
from cockpit.founder.tiles import render_columns
from kanban.models import Board
from kanban.queries.columns import columns, unclaimed
from kanban.queries.lookup import find_board
from kanban.queries.portal import portal
from profiles.models import Tenant

_LANES = {"q": "Founders", "h": "Handed out", "t": "Tenant", "th": "Tenant, handed out"}
_MIRRORS = {"t": "q", "th": "h"}


@require_safe
def page(request: HttpRequest, slug: str) -> HttpResponse:
    board = find_board(slug, actor_of(request))
    lane = request.GET.get("lane") or "q"
    if lane not in _LANES:
        raise Http404
    context = {"board": board, "lane": lane, "lanes": _LANES, "unclaimed": unclaimed(slug)}
    if lane in _MIRRORS:
        return render(request, "founder/mirror.html", context | _mirror(request, board, _MIRRORS[lane]))
    shown = columns(slug, lane, sizes(request), archived="with-archived" in request.GET)
    context["columns"] = list(zip(shown, render_columns(shown), strict=True))
    context["occupied"] = sum(column.count > 0 for column in shown)
    return render(request, "founder/board.html", context)


def _mirror(request: HttpRequest, board: Board, lane: str) -> dict[str, Any]:
    tenants = list(Tenant.objects.filter(slug__in=board.cards.filter(tenant__isnull=False).values("tenant")))
    chosen = request.GET.get("tenant") or (tenants[0].slug if tenants else "")
    known = any(tenant.slug == chosen for tenant in tenants)
    return {"tenants": tenants, "chosen": chosen, "portal": known and portal(chosen, board=board.slug, lane=lane)}


@require_safe
def settings(request: HttpRequest, slug: str) -> HttpResponse:
    given = request.GET.copy()
    given["slug"] = slug
    return render(request, "verbs/page.html", {"form": VerbForm.opened("set-board", actor_of(request), given)})
