"""Who may open what. A path that is not named here needs a founder, so a new page is closed until it is opened."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import is_valid_path
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from cockpit.errors import forbidden, page_for
from kanban.actor import Actor, founder
from kanban.prepared import prepared
from profiles.models import Profile, TenantUser
from profiles.people import time_zone_of, zone_named

# The API checks its own bearer tokens.
_OPEN_PATHS = ("/healthz", "/login", "/login/", "/logout/")
_OPEN_PREFIXES = ("/api/",)
# The rest of such an address is a secret, which its view checks.
_LINK_PREFIXES = ("/login/", "/invite/", "/s/")
_TENANTS_PREFIXES = ("/t/", "/password/")

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class Visitor:
    """A founder's name, a tenant's slug, or neither."""

    founder: str = ""
    tenant: str = ""
    time_zone: str = field(default="", compare=False)


_profile_of = prepared(lambda user: Profile.objects.filter(user=user).values_list("name", "time_zone"))


def identify(user: Any) -> Visitor:
    if not user.is_authenticated:
        return Visitor()
    for name, zone in _profile_of(user.pk):
        return Visitor() if settings.COCKPIT_MODE == "tenant" else Visitor(founder=name, time_zone=zone)
    return Visitor(tenant=TenantUser.objects.filter(user=user.pk).values_list("tenant", flat=True).first() or "")


def welcome_here() -> QuerySet[User]:
    """Who may sign in to this process."""
    active = User.objects.filter(is_active=True)
    return active.filter(tenant_user__isnull=False, profile=None) if settings.COCKPIT_MODE == "tenant" else active


def home_of(user: Any) -> str:
    return "/t/" if identify(user).tenant else "/"


def visitor_of(request: HttpRequest) -> Visitor:
    return getattr(request, "visitor", Visitor())


def actor_of(request: HttpRequest) -> Actor:
    """The signed-in founder."""
    if name := visitor_of(request).founder:
        return founder(name)
    raise PermissionDenied


class AccessMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            response = self._admit(request)
        except DatabaseError as error:
            if (page := page_for(request, error)) is None:
                raise
            response = page
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return page_for(request, error)

    def _admit(self, request: HttpRequest) -> HttpResponse:
        path = request.path_info
        if path in _OPEN_PATHS or path.startswith(_OPEN_PREFIXES):
            return self.get_response(request)
        if path.startswith(_LINK_PREFIXES):
            response = self.get_response(request)
            # Not "no-referrer", under which a browser sends a form with no Origin.
            response["Referrer-Policy"] = "strict-origin"
            response["X-Robots-Tag"] = "noindex, nofollow"
            return response
        if settings.COCKPIT_MODE == "tenant" and not is_valid_path(path):
            return self.get_response(request)  # There is no such page, whoever asks.
        visitor = request.visitor = identify(request.user)  # type: ignore[attr-defined]
        if visitor.founder or (visitor.tenant and f"{path}/".startswith(_TENANTS_PREFIXES)):
            with timezone.override(zone_named(visitor.time_zone) if visitor.founder else time_zone_of("")):
                return self.get_response(request)
        if visitor.tenant and path == "/":
            return redirect("/t/")
        if request.user.is_authenticated:
            return forbidden(request, PermissionDenied())
        if "HX-Request" in request.headers:
            # htmx would follow a redirect, and put the sign-in page inside a form.
            return HttpResponse(status=401)
        return redirect_to_login(request.get_full_path())
