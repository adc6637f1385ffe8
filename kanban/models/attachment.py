import secrets
from pathlib import Path

from django.db import models
from django.utils import timezone

from kanban.folders import home
from kanban.models.card import Card
from kanban.models.run import Run


def new_file_key() -> str:
    return secrets.token_hex(16)


class Attachment(models.Model):
    """A file kept with a card. It is written before its row, and never under a name that a user chose."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="attachments")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    key = models.CharField(max_length=32, unique=True, default=new_file_key)
    filename = models.CharField(max_length=300)
    content_type = models.CharField(max_length=200, blank=True)
    size = models.BigIntegerField()
    is_artifact = models.BooleanField(default=False)  # A copy of a file that a completion declared.
    uploaded_by = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    @property
    def path(self) -> Path:
        return home() / "attachments" / self.card_id / self.key
