from django.urls import path

from cockpit.automation import views

urlpatterns = [path("b/<slug:slug>/automation/", views.page)]
