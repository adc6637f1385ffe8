import math
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from cockpit.access import visitor_of
from cockpit.errors import dead_link
from cockpit.reports.downloads import download
from cockpit.tenant.sight import sight_of, tenant_of_link, tenant_of_visitor
from kanban.queries import portal
from profiles.models import Tenant
from profiles.people import time_zone_of

View = Callable[..., HttpResponse]


def for_one_tenant(view: View) -> View:
    """The view gets the tenant of the share link in its address, or else of the visitor, and the portal's root."""

    @require_safe
    @wraps(view)
    def guarded(request: HttpRequest, secret: str = "", **captured: str) -> HttpResponse:
        if not secret:
            return view(request, tenant_of_visitor(visitor_of(request), request.GET), "/t/", **captured)
        if not (tenant := tenant_of_link(secret)):
            return dead_link("It has expired, or it was withdrawn.")
        return view(request, tenant, f"/s/{secret}/", **captured)

    return guarded


@for_one_tenant
def home(request: HttpRequest, tenant: str, root: str) -> HttpResponse:
    context: dict[str, Any] = {"root": root, "signed_in": bool(visitor_of(request).tenant)}
    if visitor_of(request).founder:
        context |= {"viewing": {"tenants": Tenant.objects.all(), "chosen": tenant}, "as_tenant": f"tenant={tenant}"}
    if not tenant:
        if request.GET.get("tenant"):
            raise Http404
        return render(request, "tenant/home.html", context)
    sight = sight_of(tenant, request.GET)
    shown = sight.look()
    sections: tuple[portal.Section[Any], ...] = (*shown.stages, shown.updates, shown.files)
    count = next((section.count for section in sections if slugify(section.name) == sight.only), 0)
    followed = {"lane": sight.lane, "section": sight.only, "page": str(sight.page)}
    context |= {
        "portal": shown,
        "sight": sight,
        "pages": max(1, math.ceil(count / portal.SHOWN)),
        "socket": f"{root}live/?{urlencode(followed)}&{context.get('as_tenant', '')}".rstrip("&"),
    }
    # One zone for all, so that a founder sees the dates that the tenant does.
    with timezone.override(time_zone_of("")):
        return render(request, "tenant/home.html", context)


@for_one_tenant
def file(request: HttpRequest, tenant: str, root: str, key: str) -> HttpResponse:
    if attachment := portal.shared_file(tenant, key):
        return download(attachment)
    raise Http404


@for_one_tenant
def logo(request: HttpRequest, tenant: str, root: str) -> HttpResponse:
    if (found := portal.logo(tenant)) is None:
        raise Http404
    headers = {
        # An SVG may style itself, and can run nothing.
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
        "Cache-Control": "private, max-age=3600",
    }
    return HttpResponse(found[0], content_type=found[1], headers=headers)
