from django.contrib import admin
from django.urls import include, path

from cockpit import errors
from cockpit.tenant.urls import shared

urlpatterns = [
    *shared,
    path("", include("cockpit.accounts.urls")),
    path("api/", include("cockpit.api.urls")),
    path("admin/", admin.site.urls),
    path("plans/", include("cockpit.plans.urls")),
    path("", include("cockpit.automation.urls")),
    path("", include("cockpit.teams.urls")),
    path("", include("cockpit.organization.urls")),
    path("", include("cockpit.chat.urls")),
    path("", include("cockpit.workers.urls")),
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
