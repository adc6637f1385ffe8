"""The table of sockets. Each says what its caller may follow, or None if they may follow nothing."""

from django.http import HttpRequest
from django.urls import path

from cockpit.access import identify
from cockpit.live.follower import EVERYTHING, Subject
from cockpit.tenant.sight import sight_of, tenant_of_link, tenant_of_visitor


def founders(request: HttpRequest) -> Subject | None:
    return EVERYTHING if identify(request.user).founder else None


def portal(request: HttpRequest, secret: str = "") -> Subject | None:
    tenant = tenant_of_link(secret) if secret else tenant_of_visitor(identify(request.user), request.GET)
    return sight_of(tenant, request.GET) if tenant else None


urlpatterns = [
    path("live/", founders),  # type: ignore[arg-type]
    path("t/live/", portal),  # type: ignore[arg-type]
    path("s/<str:secret>/live/", portal),  # type: ignore[arg-type]
]
