"""Django's database sessions, with a note of whose each one is."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from kanban.models import SignIn
from kanban.prepared import prepared

_current = prepared(lambda key, now: Session.objects.filter(session_key=key, expire_date__gt=now))


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Session | None:
        for session in _current(self.session_key, timezone.now()):
            return session
        self._session_key = None
        return None

    def save(self, must_create: bool = False) -> None:
        super().save(must_create)
        if user := self.get(SESSION_KEY):
            SignIn.objects.bulk_create([SignIn(session_id=self.session_key, user_id=user)], ignore_conflicts=True)
