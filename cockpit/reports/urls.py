from django.urls import path, re_path

from cockpit.reports import downloads, pages

urlpatterns = [
    path("b/<slug:slug>/report/", pages.report),
    path("doctor/", pages.doctor),
    path("doctor/<slug:topic>/", pages.findings),
    re_path(r"^attachments/(?P<attachment_id>[0-9]{1,18})/$", downloads.file, name="attachment"),
]
