from django.urls import path

from cockpit.plans import views

urlpatterns = [
    path("", views.index),
    path("templates/<slug:name>/", views.template_form),
    path("<slug:plan_id>/", views.page),
    path("<slug:plan_id>/do/<slug:verb>/", views.form),
]
