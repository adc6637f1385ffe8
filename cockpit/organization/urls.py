from django.urls import path

from cockpit.organization import pages

urlpatterns = [
    path("b/<slug:slug>/organization/", pages.chart),
    path("b/<slug:slug>/organization/mismatches/", pages.mismatch_list),
]
