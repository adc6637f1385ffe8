from django.urls import path

from cockpit.accounts import views

urlpatterns = [
    path("account/", views.account),
    path("people/", views.people),
]
