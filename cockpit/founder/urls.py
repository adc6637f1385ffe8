from django.urls import path
from django.views.generic import TemplateView

from cockpit.founder import verbs

urlpatterns = [
    path("", TemplateView.as_view(template_name="base.html")),
    path("frame/", TemplateView.as_view(template_name="base.html")),
    path("do/<slug:verb>/", verbs.form),
    path("do/<slug:verb>/preview/", verbs.preview),
]
