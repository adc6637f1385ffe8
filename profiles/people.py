"""Founders and tenants' users: making them, and signing them in by link."""

import getpass
import re
from datetime import timedelta
from zoneinfo import ZoneInfo

import tzlocal
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from profiles.models import Profile, SignInLink
from profiles.secrets import digest, new_secret

LINK_LIFETIME = timedelta(hours=24)


def find_founder(name: str) -> Profile | None:
    return Profile.objects.filter(name=name, user__is_active=True).first()


def make_founder(name: str) -> Profile:
    """The first founder is the owner. An agent's profile of the same name becomes that founder's own agent."""
    user = User.objects.create_superuser(name)
    is_first = not Profile.objects.filter(is_owner=True).exists()
    profile, _ = Profile.objects.update_or_create(name=name, defaults={"user": user, "is_owner": is_first})
    return profile


def ensure_owner() -> Profile:
    if owner := Profile.objects.filter(is_owner=True).first():
        return owner
    name = re.sub(r"[^a-z0-9_-]+", "-", getpass.getuser().lower()).strip("-_")[:56] or "owner"
    while User.objects.filter(username=name).exists():
        name += "-owner"
    return make_founder(name)


def time_zone_of(name: str) -> ZoneInfo:
    """Of the named founder, or with no name, of the owner."""
    chosen = (
        Profile.objects.filter(Q(name=name) if name else Q(is_owner=True)).values_list("time_zone", flat=True).first()
    )
    return zone_named(chosen or "")


def zone_named(name: str) -> ZoneInfo:
    return ZoneInfo(name or tzlocal.get_localzone_name() or "UTC")


def new_sign_in_path(user: User) -> str:
    secret = new_secret("link")
    SignInLink.objects.create(user=user, digest=digest(secret), expires_at=timezone.now() + LINK_LIFETIME)
    return f"/login/{secret}/"


def redeem_sign_in_link(secret: str, among: QuerySet[User]) -> User | None:
    valid = SignInLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now(), user__in=among)
    link = valid.select_related("user").first()
    # The count of deleted rows decides between two requests that race for one link.
    return link.user if link and link.delete()[0] else None
