"""Laying a graph out from left to right, so that no line passes behind a card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import mean

WIDTH, HEIGHT = 176, 76
_ACROSS, _DOWN, _LANE, _MARGIN, _DIP = 44, 14, 6, 2, 24

# A card, or the place that a line keeps free in a column that it crosses.
Stop = str | tuple[str, str, int]


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    corners: dict[str, tuple[int, int]]
    lines: dict[tuple[str, str], str]  # SVG paths, by parent and child.


@dataclass(frozen=True)
class WayBack:
    path: str
    label_at: tuple[int, int]
    height: int  # Of the drawing with it.


def draw(parents: Mapping[str, Sequence[str]]) -> Drawing:
    """Every parent is a key too. A link that a longer chain already implies is left out."""
    depth: dict[str, int] = {}
    ancestors: dict[str, set[str]] = {}
    routes: dict[tuple[str, str], list[Stop]] = {}
    for name in TopologicalSorter(parents).static_order():
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
        implied = {each for parent in parents[name] for each in ancestors[parent]}
        ancestors[name] = implied | set(parents[name])
        for parent in (each for each in parents[name] if each not in implied):
            crossed = [(parent, name, column) for column in range(depth[parent] + 1, depth[name])]
            routes[parent, name] = [parent, *crossed, name]

    columns: list[list[Stop]] = [[] for _ in range(max(depth.values(), default=0) + 1)]
    for name in parents:
        columns[depth[name]].append(name)
    before = defaultdict[Stop, list[Stop]](list)
    for route in routes.values():
        for previous, stop in pairwise(route):
            before[stop].append(previous)
            if isinstance(stop, tuple):
                columns[stop[2]].append(stop)

    heights = [sum(_height(stop) + _DOWN for stop in column) - _DOWN for column in columns]
    middles: dict[Stop, tuple[int, int]] = {}
    for number, column in enumerate(columns):
        top = _MARGIN + (max(heights) - heights[number]) // 2
        # Beside its parents, which keeps most lines from crossing.
        for stop in sorted(column, key=lambda each: mean([middles[parent][1] for parent in before[each]] or [0])):
            middles[stop] = (_MARGIN + number * (WIDTH + _ACROSS), top + _height(stop) // 2)
            top += _height(stop) + _DOWN

    return Drawing(
        len(columns) * (WIDTH + _ACROSS) - _ACROSS + 2 * _MARGIN,
        max(heights) + 2 * _MARGIN,
        {name: (middles[name][0], middles[name][1] - HEIGHT // 2) for name in parents},
        {link: _path([middles[stop] for stop in route]) for link, route in routes.items()},
    )


def way_back(drawn: Drawing, later: str, earlier: str) -> WayBack:
    """A line under the drawing, from one card to the lowest of an earlier card's column."""
    (from_x, from_y), to_x = drawn.corners[later], drawn.corners[earlier][0]
    to_y = max(y for x, y in drawn.corners.values() if x == to_x)
    start, end, low = from_x + WIDTH // 2, to_x + WIDTH // 2, drawn.height + _DIP
    path = f"M{start} {from_y + HEIGHT} V{low - 8} q0 8 -8 8 H{end + 8} q-8 0 -8 -8 V{to_y + HEIGHT + 1}"
    return WayBack(path, ((start + end) // 2, low + 16), low + _DIP)


def _height(stop: Stop) -> int:
    return HEIGHT if isinstance(stop, str) else _LANE


def _path(left_edges: list[tuple[int, int]]) -> str:
    steps = [f"M{left_edges[0][0] + WIDTH} {left_edges[0][1]}"]
    for (_, from_y), (x, y) in pairwise(left_edges):
        bend = x - _ACROSS // 2
        steps.append(f"H{x - _ACROSS} C{bend} {from_y} {bend} {y} {x - 7} {y} H{x - 1}")
    return " ".join(steps)
