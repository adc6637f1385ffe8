"""A board's dependencies, drawn as the plans are: one drawing for each group of connected cards."""

from collections.abc import Mapping
from functools import lru_cache

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from cockpit.plans.drawing import HEIGHT, WIDTH, Drawing, draw
from kanban.queries.dependencies import Edge

_LINE = '<path class="link" data-link="{} {}" d="{}" marker-end="url(#arrow)"/>'
_NODE = f'<foreignObject x="{{}}" y="{{}}" width="{WIDTH}" height="{HEIGHT}">{{}}</foreignObject>'


def arrange(links: tuple[Edge, ...], tiles: Mapping[str, SafeString]) -> list[SafeString]:
    return [
        _svg(links, index, tuple(tiles.get(key, "") for key in each.corners))
        for index, each in enumerate(_drawings(links))
    ]


@lru_cache(maxsize=128)
def _svg(links: tuple[Edge, ...], index: int, tiles: tuple[str, ...]) -> SafeString:
    drawing = _drawings(links)[index]
    lines = format_html_join("", _LINE, ((*link, path) for link, path in drawing.lines.items()))
    nodes = format_html_join("", _NODE, ((*at, tile) for at, tile in zip(drawing.corners.values(), tiles, strict=True)))
    return format_html('<svg width="{}" height="{}">{}{}</svg>', drawing.width, drawing.height, lines, nodes)


@lru_cache(maxsize=32)
def _drawings(links: tuple[Edge, ...]) -> list[Drawing]:
    """The largest first."""
    parents: dict[str, list[str]] = {}
    groups: list[set[str]] = []
    for parent, child in reversed(links):
        parents.setdefault(parent, [])
        parents.setdefault(child, []).append(parent)
        joined = [group for group in groups if parent in group or child in group]
        groups = [*(group for group in groups if group not in joined), {parent, child}.union(*joined)]
    groups.sort(key=len, reverse=True)
    return [draw({key: above for key, above in parents.items() if key in group}) for group in groups]
