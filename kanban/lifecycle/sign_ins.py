"""Changes to sign-in data. They record no event, as a Tenant Instance makes them too."""

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session

from kanban.models import Invite
from profiles.models import SignInLink


def sign_out(user: User) -> None:
    """Of every browser. Links that would sign them in end too."""
    Session.objects.filter(sign_in__user=user).delete()
    SignInLink.objects.filter(user=user).delete()
    Invite.objects.filter(user=user).delete()


def store_password(user: User) -> None:
    """Saves the hash that `set_password` made, which is slow and so happens before the lock is taken."""
    user.save(update_fields=["password"])
    sign_out(user)
