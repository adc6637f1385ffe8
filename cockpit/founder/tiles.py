"""Cards on a board. Templates are most of what a board costs, so each look of a card is rendered once."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache

from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from kanban.models import Status
from kanban.queries.tiles import Tile

_UNITS = (("y", 365 * 86400), ("w", 7 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def render_tiles(tiles: Mapping[str, Tile]) -> dict[str, SafeString]:
    now, zone = timezone.now(), timezone.get_current_timezone_name()
    return {key: _render(tile, _age(tile.created_at, now), zone, now.year) for key, tile in tiles.items()}


@lru_cache(maxsize=8000)
def _render(tile: Tile, age: str, zone: str, year: int) -> SafeString:
    """The arguments are all that the template reads, so nothing here goes stale. Its times read the zone and year."""
    context = {
        "tile": tile,
        "age": age,
        "status": Status(tile.status).label,
        "created": f"{timezone.localtime(tile.created_at):%Y-%m-%d %H:%M %Z}",
        "priority": str(tile.priority),
    }
    return mark_safe(render_to_string("founder/parts/tile.html", context).strip())


def _age(since: datetime, now: datetime) -> str:
    seconds = (now - since).total_seconds()
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _UNITS if seconds >= size), "now")
