"""The controls above a board. Each is a link to another view, so each choice has an address and Back undoes it."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from kanban.models import Board, SavedView, Stage, Status
from kanban.prepared import prepared
from kanban.queries.columns import priorities
from kanban.queries.views import NOBODY, View
from profiles.models import Profile, Tenant

_LANES = {"q": "Founders", "h": "Handed out", "t": "Tenant", "th": "Tenant, handed out"}
_LAYOUTS = {"board": "Board", "list": "List", "profiles": "Profiles", "graph": "Graph"}
_PRIORITIES_OFFERED = 20

_owners = prepared(lambda: Profile.objects.order_by("name").values_list("name", flat=True))
_tenants = prepared(lambda: Tenant.objects.order_by("slug").values_list("slug", flat=True))
_saved_views = prepared(lambda board: SavedView.objects.filter(board=board))


class Choice(NamedTuple):
    key: str
    label: str
    query: str
    chosen: bool = True


def lanes(view: View) -> list[Choice]:
    # A mirror has no layout or filters, and reads `tenant` in its own way.
    views = {key: replace(view, lane=key) if {key, view.lane} <= {"q", "h"} else View(lane=key) for key in _LANES}
    return [Choice(key, label, views[key].query, key == view.lane) for key, label in _LANES.items()]


def controls(board: Board, view: View) -> dict[str, Any]:
    offered = {
        "status": Status.values,
        "owner": [*_owners(), NOBODY],
        "tenant": [*_tenants(), NOBODY],
        "priority": [str(each) for each in sorted(priorities(board.slug, view), reverse=True)[:_PRIORITIES_OFFERED]],
    }
    saved = _saved_views(board.slug)
    return {
        "layouts": [
            Choice(key, label, replace(view, layout=key).query, key == view.layout) for key, label in _LAYOUTS.items()
        ],
        "filters": {name: _options(view, name, tuple(values)) for name, values in offered.items()},
        "chips": [
            Choice(name, _label(name, value), view.toggled(name, value).query) for name, value in sorted(view.filters)
        ],
        "unfiltered": replace(view, filters=frozenset()).query,
        "archive_toggled": replace(view, archived=not view.archived).query,
        "saved_views": saved,
        "saved_as": next((each for each in saved if each.query == view.query), None),
    }


@lru_cache(maxsize=256)
def _options(view: View, name: str, values: tuple[str, ...]) -> SafeString:
    chosen = view.chosen(name)
    rows = (
        (view.toggled(name, value).query, name, value, str(value in chosen).lower(), _label(name, value))
        for value in dict.fromkeys([*values, *chosen])
    )
    return format_html_join("", '<a href="?{}" data-filter="{}={}" aria-current="{}">{}</a>', rows)


def _label(name: str, value: str) -> str:
    if name == "status":
        return Status(value).label
    if name == "stage" and value != NOBODY:
        return str(Stage.objects.filter(id=value).first() or "Removed")
    return "None" if value == NOBODY else value
