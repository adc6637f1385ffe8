"""Cards on a board, rendered once for each version. Templates are most of what a board costs."""

from django.template.loader import get_template
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from kanban.models import Card
from kanban.queries.columns import Column, Tile

_KEPT = 5000
_NEEDED = (
    *("id", "version", "title", "status", "assignee", "tenant", "priority", "reason"),
    *("wakes_at", "rounds", "cancelled", "has_changes", "commit", "merged_commit"),
)

_rendered: dict[tuple[Tile, str], str] = {}


def render_columns(columns: list[Column]) -> list[SafeString]:
    zone = timezone.get_current_timezone_name()
    known = {tile: _rendered.get((tile, zone), "") for column in columns for tile in column.tiles}
    missing = {tile.id: tile for tile, html in known.items() if not html}
    if len(_rendered) > _KEPT:
        _rendered.clear()
    template = get_template("founder/parts/tile.html")
    for card in Card.objects.filter(id__in=missing).only(*_NEEDED):
        tile = missing[card.id]
        known[tile] = template.render({"card": card, "tile": tile})
        # The card may have changed since its column was read.
        _rendered[tile._replace(version=card.version), zone] = known[tile]
    return [mark_safe("".join(known[tile] for tile in column.tiles)) for column in columns]
