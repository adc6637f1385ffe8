from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from cockpit import errors, signin
from cockpit.tenant import views as tenant


def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok", content_type="text/plain")


urlpatterns = [
    path("healthz", healthz),
    path("login/", signin.by_password),
    path("login/<str:secret>/", signin.by_link),
    path("logout/", signin.sign_out),
    path("api/", include("cockpit.api.urls")),
    path("admin/", admin.site.urls),
    path("t/", tenant.home),
    path("plans/", include("cockpit.plans.urls")),
    path("", include("cockpit.founder.urls")),
    path("", include("cockpit.views.urls")),
    path("", include("cockpit.review.urls")),
    path("", include("cockpit.reports.urls")),
    path("", include("cockpit.insights.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
