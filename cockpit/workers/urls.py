from django.urls import path

from cockpit.workers import views

urlpatterns = [
    path("workers/", views.page),
    path("api/worker", views.greet_worker),
]
