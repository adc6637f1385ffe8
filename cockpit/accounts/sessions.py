"""Django's database sessions, with a note of whose each one is."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends import db

from kanban.models import SignIn


class SessionStore(db.SessionStore):
    def save(self, must_create: bool = False) -> None:
        super().save(must_create)
        if user := self.get(SESSION_KEY):
            SignIn.objects.bulk_create([SignIn(session_id=self.session_key, user_id=user)], ignore_conflicts=True)
