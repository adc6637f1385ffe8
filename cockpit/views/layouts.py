"""A view's cards as columns, a list or a graph, and the next page of a column that is scrolled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.paging import sizes
from cockpit.founder.tiles import render_tiles
from cockpit.views.graph import arrange
from kanban.errors import NotFoundError
from kanban.lifecycle import stages
from kanban.models import Board, Lane, Status
from kanban.queries import dependencies
from kanban.queries.columns import SCREENFUL, Column, Place, by_owner, by_status, first_sizes, leaving_out
from kanban.queries.lookup import find_board, find_card
from kanban.queries.stage_columns import by_stage
from kanban.queries.tiles import tiles
from kanban.queries.views import View
from profiles.models import Profile

_NEXT_PAGE = 40
# A live update redraws all that is loaded, so past this a column goes on at an address of its own.
LONGEST = 600
_BELOW_A_GRAPH = 3


@dataclass(frozen=True)
class Page:
    column: Column
    places: list[Place]
    has_more: bool
    before: int = 0  # How many of the column's cards the browser already has.

    def html(self, request: HttpRequest, rendered: Mapping[str, SafeString]) -> SafeString:
        cards = "".join(rendered.get(place.id, "") for place in self.places)
        return mark_safe(cards + (self._link_on(request) if self.has_more else ""))

    def _link_on(self, request: HttpRequest) -> str:
        column, shown = self.column, self.before + len(self.places)
        last = str(self.places[-1]) if self.places else ""
        if shown >= LONGEST:
            return format_html('<a class="more" href="?{}&amp;after={}">Next cards</a>', column.alone.query, last)
        longer = request.GET.copy()
        for name in ("column", "from", "shown"):
            longer.pop(name, None)
        longer[column.key] = str(shown + _NEXT_PAGE)
        uncounted = "after" in request.GET or column.count <= shown
        return format_html(
            '<a class="more" href="?{0}" data-more="{1}" '
            'data-next="more/?{0}&amp;column={1}&amp;from={2}&amp;shown={3}">{4}</a>',
            *(longer.urlencode(), column.key, last, shown, "More" if uncounted else f"{column.count - shown:,} more"),
        )


def lay_out(request: HttpRequest, board: Board, view: View) -> dict[str, Any]:
    graph, columns = _contents(request, board, view)
    after = _place(request, "after")
    screenful = _BELOW_A_GRAPH if graph and graph.links else SCREENFUL
    wanted = first_sizes(columns, screenful) | sizes(request)
    pages = [Page(column, *column.page(min(wanted[column.key], LONGEST), after)) for column in columns]
    drawn = graph.card_ids if graph else set()
    rendered = render_tiles(tiles([*drawn, *(place.id for page in pages for place in page.places)]))
    occupied = sum(column.count > 0 for column in columns)
    context = {
        "columns": [(page.column, page.html(request, rendered)) for page in pages],
        "occupied": occupied + bool(drawn),
        "has_archive": Status.ARCHIVED in view.statuses,
    }
    if graph:
        context |= {"graph": graph, "drawings": arrange(graph.links, rendered), "drawn": len(drawn)}
    if view.layout == "profiles" and not view.chosen("owner"):
        busy = {column.owner for column in columns}
        context["idle"] = [name for name in Profile.objects.values_list("name", flat=True) if name not in busy]
    return context


@require_safe
def more(request: HttpRequest, slug: str) -> HttpResponse:
    board, view = find_board(slug, actor_of(request)), View.read(request.GET)
    columns = {column.key: column for column in _contents(request, board, view)[1]}
    # An owner's column is gone once their last card has left.
    if (column := columns.get(request.GET.get("column", ""))) is None:
        return HttpResponse()
    start = _place(request, "from")
    shown = sizes(request).get("shown", 0) if start else 0
    size = max(1, min(_NEXT_PAGE, LONGEST - shown))
    page = Page(column, *column.page(size, start or _place(request, "after")), before=shown)
    return HttpResponse(page.html(request, render_tiles(tiles([place.id for place in page.places]))))


def _contents(request: HttpRequest, board: Board, view: View) -> tuple[dependencies.Graph | None, list[Column]]:
    if view.layout == "profiles":
        return None, by_owner(board.slug, view)
    if (view.layout, view.lane) == ("board", Lane.FOUNDERS) and (own := stages.of_board(board.slug)):
        return None, by_stage(board.slug, view, own)
    if view.layout != "graph":
        return None, by_status(board.slug, view)
    if around := request.GET.get("around", "").replace("\0", ""):
        card = find_card(around[:40], actor_of(request))
        if card.board_id != board.slug:
            raise NotFoundError(f"{card.id} is on board {card.board_id}. Open that board's graph.")
        return dependencies.graph_around(card.id), []
    columns = by_status(board.slug, view)
    graph = dependencies.graph_of(board.slug, view, sum(column.count for column in columns))
    return graph, leaving_out(columns, dependencies.statuses_in_view(board.slug, view, graph))


def _place(request: HttpRequest, name: str) -> Place | None:
    return Place.read(text) if (text := request.GET.get(name)) else None
