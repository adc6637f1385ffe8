from django.urls import path, re_path

from cockpit.insights import boards, figures, notifications, search

urlpatterns = [
    path("search/", search.page),
    path("agents/", figures.agents),
    path("insights/", figures.insights),
    path("notifications/", notifications.page),
    path("notifications/news/", notifications.news),
    path("notifications/kinds/", notifications.choose_kinds),
    path("notifications/add/", notifications.add),
    path("notifications/add/preview/", notifications.preview),
    path("boards/", boards.page),
    re_path(r"^boards/(?P<slug>[-\w]+)/(?P<action>archive|restore|delete)/$", boards.confirm),
]
