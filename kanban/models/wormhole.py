from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.card import Card


class Wormhole(models.Model):
    """What a card is asking the founders."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="wormholes")
    blocking = models.BooleanField(default=True)
    made_block = models.BooleanField(default=False)  # Collapsing undoes only a block that it made.
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True, db_index=True)
    closed_by = models.CharField(max_length=64, blank=True)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["card"], condition=Q(closed_at=None), name="one_open_wormhole_per_card")
        ]


class Scope(models.TextChoices):
    """The cards that an open question holds back. `Question.subject` says which board, profile or account."""

    CARD = "card"
    BOARD = "board"
    WORKTREES = "worktrees"
    PROFILE = "profile"
    ACCOUNT = "account"


class Question(models.Model):
    class Kind(models.TextChoices):
        ASKED = "asked"
        GAVE_UP = "gave_up"
        LIMIT = "limit"
        FAULT = "fault"

    wormhole = models.ForeignKey(Wormhole, models.CASCADE, related_name="questions")
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.ASKED)
    text = models.TextField()
    choices = models.JSONField(default=list)
    asked_by = models.CharField(max_length=64)
    asked_at = models.DateTimeField(default=timezone.now)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.CARD)
    subject = models.CharField(max_length=64, blank=True)
    allowance = models.CharField(max_length=255, blank=True)  # The key of the one that answering grants.
    ceiling = models.FloatField(default=0)

    class Meta:
        ordering = ["id"]
