"""Hermes takes any text as an assignee or a tenant. Each gets a valid name here, and keeps it in later imports."""

import re
from collections.abc import Iterable
from itertools import count

from django.utils.text import slugify

from kanban.importers.report import Report
from kanban.models import ImportedName
from profiles.models import NAME_PATTERN

is_valid = re.compile(NAME_PATTERN).fullmatch


class Names:
    def __init__(self, kind: ImportedName.Kind, existing: Iterable[str], report: Report) -> None:
        self.kind, self.existing, self._report = kind, set(existing), report
        self.earlier = dict(ImportedName.objects.filter(kind=kind).values_list("source", "name"))
        self.given: dict[str, str] = {}
        self._invented = {name for source, name in self.earlier.items() if source != name}
        self._taken = self.existing | set(self.earlier.values())

    def reserve(self, sources: Iterable[str]) -> None:
        """So that no other name is mapped to one of these."""
        self._taken.update(sources)

    def name_for(self, source: str, *, may_share: bool = True) -> str:
        """Two sources never get one name, which for tenants would show one's cards to the other."""
        if source not in self.given:
            as_it_is = is_valid(source) and may_share and source not in self._invented
            self.given[source] = self.earlier.get(source) or (source if as_it_is else self._invent(source))
            self._taken.add(self.given[source])
        return self.given[source]

    def remember(self) -> None:
        ImportedName.objects.bulk_create(
            ImportedName(kind=self.kind, source=source, name=name)
            for source, name in self.given.items()
            if source not in self.earlier
        )

    def _invent(self, source: str) -> str:
        stem = f"{source[:50]}-hermes" if is_valid(source) else slugify(source)[:56] or self.kind.value
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in self._taken)
        self._invented.add(name)
        self._report.note("A name that is invalid or taken here is changed", f"{self.kind} {source!r:.100} is {name}")
        return name
