from django.urls import path

from cockpit.api import hooks, views

urlpatterns = [
    path("openapi.json", views.describe),
    path("cards", views.list_page, {"verb": "cards"}),
    path("events", views.list_page, {"verb": "events"}),
    path("cli", views.run_command_line),
    path("flow/<str:verb>", views.run_verb),
    path("hooks/<slug:board>/<slug:name>", hooks.deliver),
    path("tools", views.list_tools),
    path("tools/<str:name>", views.run_tool),
]
