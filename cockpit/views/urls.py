from django.urls import path

from cockpit.views import bulk, layouts, offers, palette, typed

urlpatterns = [
    path("b/<slug:slug>/more/", layouts.more),
    path("offers/", offers.for_cards),
    path("palette/", palette.results),
    path("do/typed/line/", typed.form),
    path("do/typed/line/preview/", typed.preview),
    path("do/<slug:verb>/each/", bulk.form),
    path("do/<slug:verb>/each/preview/", bulk.preview),
]
