"""A way of looking at a board: a layout, a lane and filters. It is read from an address, and written back as one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from django.db.models import Q, QuerySet
from django.http import QueryDict
from django.utils.http import urlencode

from kanban.errors import UsageError
from kanban.models import Card, Status
from profiles.models import NAME_PATTERN

LAYOUTS = ("board", "list", "profiles", "graph")
LANES = ("q", "h", "t", "th")
NOBODY = "-"  # As an owner or a tenant. No name starts with a dash.

_MOST_FILTERS = 100
_NAME = (f"-|{NAME_PATTERN}", f"a name, or {NOBODY} for none")
_FILTERS = {
    "owner": _NAME,
    "tenant": _NAME,
    "status": ("|".join(Status.values), f"one of {', '.join(Status.values)}"),
    "priority": ("0|-?[1-9][0-9]{0,8}", "a whole number"),
    "stage": ("-|[1-9][0-9]{0,8}", f"a stage's number, or {NOBODY} for none"),
}
PARAMETERS = ("view", "lane", *_FILTERS, "with-archived")


@dataclass(frozen=True)
class View:
    layout: str = "board"
    lane: str = "q"
    # Values of one filter are alternatives, and a card must pass each filter.
    filters: frozenset[tuple[str, str]] = frozenset()
    archived: bool = False

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        filters = frozenset((name, value) for name in _FILTERS for value in query.getlist(name) if value)
        if len(filters) > _MOST_FILTERS:
            raise UsageError(f"A view takes at most {_MOST_FILTERS} filter values. Remove some.")
        for name, value in filters:
            pattern, wanted = _FILTERS[name]
            if not re.fullmatch(pattern, value):
                raise UsageError(f"{value[:70]!r} cannot filter by {name}. Give {wanted}.")
        return cls(_one_of(query, "view", LAYOUTS), _one_of(query, "lane", LANES), filters, "with-archived" in query)

    @property
    def query(self) -> str:
        """One spelling for each view, so that two can be compared."""
        chosen = [("view", self.layout)] * (self.layout != "board") + [("lane", self.lane)] * (self.lane != "q")
        return urlencode([*chosen, *sorted(self.filters), *[("with-archived", "1")] * self.archived])

    def chosen(self, name: str) -> list[str]:
        return sorted(value for each, value in self.filters if each == name)

    def toggled(self, name: str, value: str) -> Self:
        return replace(self, filters=self.filters ^ {(name, value)})

    def narrowed(self, name: str, value: str) -> Self:
        return replace(self, filters=frozenset(each for each in self.filters if each[0] != name) | {(name, value)})

    @property
    def statuses(self) -> list[Status]:
        if chosen := self.chosen("status"):
            return [each for each in Status if each in chosen or (each == Status.ARCHIVED and self.archived)]
        return [each for each in Status if each != Status.ARCHIVED or self.archived]

    def cards(self, board: str) -> QuerySet[Card]:
        """Of any status: whoever asks names those of `statuses` that they want, which picks the index."""
        cards = Card.objects.filter(board=board, lane=self.lane)
        if owners := self.chosen("owner"):
            cards = cards.filter(_named("assignee", owners))
        if tenants := self.chosen("tenant"):
            cards = cards.filter(_named("tenant", tenants))
        if stages := self.chosen("stage"):
            cards = cards.filter(_named("stage", stages))
        if priorities := self.chosen("priority"):
            cards = cards.filter(priority__in=priorities)
        return cards


def _named(field: str, names: Iterable[str]) -> Q:
    return Q(*((field, None if name == NOBODY else name) for name in names), _connector=Q.OR)


def _one_of(query: QueryDict, name: str, choices: tuple[str, ...]) -> str:
    value = query.get(name) or choices[0]
    if value not in choices:
        raise UsageError(f"There is no {name} {value[:70]!r}. Choose from: {', '.join(choices)}.")
    return value
