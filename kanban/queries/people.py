"""Who can get in, and with what."""

from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from kanban.models import Invite, ShareLink


@dataclass(frozen=True)
class Person:
    name: str
    role: str  # owner, founder or tenant
    tenant: str
    state: str  # active, invited or deactivated
    last_sign_in: datetime | None


def everyone() -> list[Person]:
    """Founders first, then each tenant's users."""
    invited = set(invites().values_list("user", flat=True))
    rows = User.objects.values_list(
        "id", "username", "profile__is_owner", "tenant_user__tenant", "is_active", "last_login"
    )
    found = [
        Person(
            name,
            "tenant" if tenant else "owner" if is_owner else "founder",
            tenant or "",
            "deactivated" if not active else "invited" if user in invited else "active",
            last_sign_in,
        )
        for user, name, is_owner, tenant, active, last_sign_in in rows
        if tenant or is_owner is not None
    ]
    return sorted(found, key=lambda each: (each.tenant, each.name))


def share_links() -> QuerySet[ShareLink]:
    """Those that still work."""
    return ShareLink.objects.filter(expires_at__gt=timezone.now()).order_by("id")


def invites() -> QuerySet[Invite]:
    """Those that still work."""
    return Invite.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
