from django.db import models
from django.utils import timezone

from kanban.models.card import Card
from kanban.models.machine import Machine


class Job(models.Model):
    """An effect that the dispatcher still owes. The row goes once the effect has happened."""

    kind = models.CharField(max_length=40)
    key = models.CharField(max_length=255, unique=True)
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="jobs")
    # Among several machines, the only worker that may run it.
    machine = models.ForeignKey(Machine, models.CASCADE, null=True, related_name="jobs", db_index=False)
    payload = models.JSONField(default=dict)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)


class JobTurn(models.Model):
    """A worker is running the job with this key. It is apart from the job, whose row may be replaced meanwhile."""

    key = models.CharField(primary_key=True, max_length=255)
    machine = models.ForeignKey(Machine, models.CASCADE, related_name="job_turns", db_index=False)
