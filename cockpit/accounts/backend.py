"""Django's own users and passwords, with the query that every request makes compiled once."""

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User

from kanban.prepared import prepared

_active_user = prepared(lambda user: User.objects.filter(pk=user, is_active=True))


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(iter(_active_user(user_id)), None)
