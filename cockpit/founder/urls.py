from django.urls import path
from django.views.generic import TemplateView

from cockpit.founder import boards, cards, picker, uploads, usage, verbs, workbench

urlpatterns = [
    path("", workbench.page),
    path("b/<slug:slug>/", boards.page),
    path("b/<slug:slug>/settings/", boards.settings),
    path("c/<slug:card_id>/", cards.page),
    path("c/<slug:card_id>/attach/", uploads.form),
    path("c/<slug:card_id>/attach/preview/", uploads.preview),
    path("pick/", picker.cards),
    path("visit/", workbench.visit),
    path("usage/", usage.page),
    path("do/<slug:verb>/", verbs.form),
    path("do/<slug:verb>/preview/", verbs.preview),
    # A page that is not live itself refreshes its bar and banners from this.
    path("frame/", TemplateView.as_view(template_name="base.html")),
]
