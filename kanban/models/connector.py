from django.db import models
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card


class Connector(models.Model):
    """An address at which another program puts tickets in a board's pool."""

    class Kind(models.TextChoices):
        PLAIN = "plain", "Any program"
        GITHUB = "github", "GitHub issues"

    board = models.ForeignKey(Board, models.CASCADE, related_name="connectors", db_index=False)
    name = models.CharField(max_length=50)
    kind = models.CharField(max_length=8, choices=Kind)
    label = models.CharField(max_length=300, blank=True)  # Only issues that have it become tickets.
    secret = models.CharField(max_length=100)  # Not hashed, since a signature is checked by making it again.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["board", "name"], name="one_connector_per_name")]

    @property
    def path(self) -> str:
        return f"/api/hooks/{self.board_id}/{self.name}"


class Delivery(models.Model):
    """It outlives its connector and its ticket's archiving, so that nothing sent again makes a second ticket."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=400)
    card = models.OneToOneField(Card, models.CASCADE, related_name="+")
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "key"], name="one_ticket_per_delivery")]
