from django.urls import path, re_path

from cockpit.teams import views

_CHANGE = r"^teams/(?P<slug>[\w-]+)/(?P<verb>set-up|remove)/"
_UPLOAD = r"^team-uploads/(?P<upload_id>[0-9a-f]{40})/"

urlpatterns = [
    path("teams/", views.index),
    path("teams/<slug:slug>/", views.team),
    path("teams/<slug:slug>/export/", views.export),
    re_path(f"{_CHANGE}$", views.change),
    re_path(f"{_CHANGE}line/$", views.change_line),
    re_path(f"{_UPLOAD}$", views.upload),
    re_path(f"{_UPLOAD}line/$", views.upload_line),
    re_path(f"{_UPLOAD}proposal/$", views.upload_proposal),
]
