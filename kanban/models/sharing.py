"""What founders share with tenants, and the ways in that they hand out. Of a link, only the hash is stored."""

import secrets

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.attachment import Attachment
from kanban.models.card import Card
from profiles.models import Tenant


def new_share_key() -> str:
    return secrets.token_hex(8)


class Share(models.Model):
    """An update, or a file with an optional note. If the card moves to another tenant, this does not go with it."""

    key = models.CharField(primary_key=True, max_length=16, default=new_share_key)
    card = models.ForeignKey(Card, models.CASCADE, related_name="shares", db_index=False)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    text = models.TextField(blank=True)
    attachment = models.ForeignKey(Attachment, models.CASCADE, null=True, related_name="shares")
    shared_by = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="share_by_tenant"),
            models.Index(fields=["card", "tenant", "-created_at"], name="share_by_card"),
        ]
        constraints = [
            models.CheckConstraint(condition=~Q(text="") | Q(attachment__isnull=False), name="share_is_not_empty")
        ]


class PortalBrand(models.Model):
    """The portal's name and logo. The row with no tenant fills in what a tenant's own leaves empty."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=300, blank=True)
    logo = models.BinaryField(default=b"")
    logo_type = models.CharField(max_length=20, blank=True)
    logo_version = models.CharField(max_length=16, blank=True)


class ShareLink(models.Model):
    """Opens one tenant's portal, with no account."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    label = models.CharField(max_length=300, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    made_by = models.CharField(max_length=64)
    expires_at = models.DateTimeField()


class Invite(models.Model):
    """Lets one user choose a password, once."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="invite")
    digest = models.CharField(max_length=64, unique=True)
    made_by = models.CharField(max_length=64)
    expires_at = models.DateTimeField()


class SignIn(models.Model):
    """Says whose a session is, so that a user's can be ended without the key that signed them."""

    session = models.OneToOneField("sessions.Session", models.CASCADE, primary_key=True, related_name="sign_in")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sign_ins")
