"""Which part of which tenant's portal a page or a socket is asking for."""

from dataclasses import dataclass

from django.http import Http404, QueryDict

from cockpit.access import Visitor
from kanban.models import Lane
from kanban.queries.people import share_links
from kanban.queries.portal import SECTIONS, Portal, portal
from profiles.models import Tenant
from profiles.secrets import digest

_MIRRORS = {"": None, "t": Lane.FOUNDERS, "th": Lane.HANDED_OUT}


@dataclass(frozen=True)
class Sight:
    tenant: str
    lane: str = ""
    only: str = ""
    page: int = 1

    def look(self) -> Portal:
        return portal(self.tenant, lane=_MIRRORS[self.lane], only=self.only, page=self.page)


def sight_of(tenant: str, query: QueryDict) -> Sight:
    lane, only, page = query.get("lane", ""), query.get("section", ""), query.get("page", "1")
    if lane not in _MIRRORS or only not in ("", *SECTIONS) or not (page.isdecimal() and len(page) <= 6 and int(page)):
        raise Http404
    return Sight(tenant, lane, only, int(page) if only else 1)


def tenant_of_visitor(visitor: Visitor, query: QueryDict) -> str:
    """Only a founder has a choice. Empty if there is none to show."""
    if not visitor.founder:
        return visitor.tenant
    slugs = list(Tenant.objects.values_list("slug", flat=True))
    chosen = query.get("tenant") or next(iter(slugs), "")
    return chosen if chosen in slugs else ""


def tenant_of_link(secret: str) -> str:
    """Empty if it has expired, was revoked or never existed."""
    return share_links().filter(digest=digest(secret)).values_list("tenant", flat=True).first() or ""
