"""All the routes of a Tenant Instance. The main server has the `shared` ones too."""

from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView

from cockpit import errors, signin
from cockpit.accounts import passwords
from cockpit.tenant import views


def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok", content_type="text/plain")


_portal = [
    path("", views.home),
    path("logo/", views.logo),
    path("files/<slug:key>/", views.file),
]

shared = [
    path("healthz", healthz),
    path("login/", signin.by_password),
    path("login/<str:secret>/", signin.by_link),
    path("logout/", signin.sign_out),
    path("invite/<str:secret>/", passwords.accept_invite),
    path("password/", passwords.change),
    path("t/", include(_portal)),
    path("s/<str:secret>/", include(_portal)),
]
urlpatterns = [*shared, path("", RedirectView.as_view(url="/t/"))]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
