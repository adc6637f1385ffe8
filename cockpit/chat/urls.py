from django.urls import path

from cockpit.chat import views

urlpatterns = [
    path("b/<slug:slug>/chat/", views.new),
    path("c/<slug:card_id>/chat/", views.of_card),
    path("chat/send/", views.send),
    path("chat/<slug:chat_id>/", views.page),
    path("chat/<slug:chat_id>/reply/<int:message_id>/", views.reply),
    path("chat/<slug:chat_id>/do/<slug:verb>/", views.form),
]
