from django.urls import path
from django.views.generic import TemplateView

from cockpit.founder import boards, cards, usage, verbs, workbench

urlpatterns = [
    path("", workbench.page),
    path("b/<slug:slug>/", boards.page),
    path("b/<slug:slug>/settings/", boards.settings),
    path("c/<slug:card_id>/", cards.page),
    path("usage/", usage.page),
    path("do/<slug:verb>/", verbs.form),
    path("do/<slug:verb>/preview/", verbs.preview),
    # A page that is not live itself refreshes its bar and banners from this.
    path("frame/", TemplateView.as_view(template_name="base.html")),
]
