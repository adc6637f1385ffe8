from django.db import models
from django.utils import timezone

from kanban.models.card import Card


class Landing(models.Model):
    """How far a card's approved commit has come on its way into the base branch."""

    class State(models.TextChoices):
        QUEUED = "queued"
        PULL_REQUEST = "pull_request", "Pull request open"
        MERGED = "merged"
        CLOSED = "closed", "Pull request closed"
        FAILED = "failed"

    card = models.OneToOneField(Card, models.CASCADE, related_name="landing")
    state = models.CharField(max_length=12, choices=State, default=State.QUEUED)
    commit = models.CharField(max_length=64)
    requested_by = models.CharField(max_length=64)
    requested_at = models.DateTimeField(default=timezone.now)
    merge_commit = models.CharField(max_length=64, blank=True)
    pushed = models.BooleanField(null=True)  # Null when the repository has no remote.
    url = models.URLField(max_length=500, blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["state"], name="landing_by_state"),
            models.Index(fields=["state"], condition=models.Q(pushed=False), name="landing_unpushed"),
        ]
