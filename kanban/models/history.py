from django.db import models
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card
from kanban.models.run import Run


class Event(models.Model):
    """The append-only history. Ids are in commit order, so a reader needs only the last one that it saw."""

    board = models.ForeignKey(Board, models.PROTECT, null=True, related_name="events")
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="events")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+", db_index=False)
    kind = models.CharField(max_length=40)
    actor = models.CharField(max_length=64)
    payload = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["created_at"], name="event_by_time"),
            models.Index(fields=["run"], condition=models.Q(run__isnull=False), name="event_run"),
        ]


class Comment(models.Model):
    card = models.ForeignKey(Card, models.CASCADE, related_name="comments")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+", db_index=False)  # Null from a founder.
    author = models.CharField(max_length=64)
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["run"], condition=models.Q(run__isnull=False), name="comment_run")]


class Receipt(models.Model):
    """The reply to a request that carried a key, so that sending it again repeats nothing."""

    key = models.CharField(primary_key=True, max_length=64)
    text = models.TextField()
    data = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
