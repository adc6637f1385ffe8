from django.urls import re_path

from cockpit.reports import downloads

urlpatterns = [
    re_path(r"^attachments/(?P<attachment_id>[0-9]{1,18})/$", downloads.file, name="attachment"),
]
