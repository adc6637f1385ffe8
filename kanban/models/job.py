from django.db import models
from django.utils import timezone

from kanban.models.card import Card


class Job(models.Model):
    """An effect that the dispatcher still owes. The row goes once the effect has happened."""

    kind = models.CharField(max_length=40)
    key = models.CharField(max_length=255, unique=True)
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="jobs")
    payload = models.JSONField(default=dict)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
