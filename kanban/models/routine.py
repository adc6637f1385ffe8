from django.db import models
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card


class Routine(models.Model):
    """Something that a board does on a cron schedule, in its own time zone."""

    class Action(models.TextChoices):
        CARD = "card", "Makes a card"
        STANDUP = "standup", "Sums up what changed"
        QA_SWEEP = "qa-sweep", "Makes missing QA cards"
        HARVEST = "harvest", "Makes missing QA cards, and lists shipped work in WORK.md"

    board = models.ForeignKey(Board, models.CASCADE, related_name="routines", db_index=False)
    name = models.CharField(max_length=64)
    schedule = models.CharField(max_length=300)
    action = models.CharField(max_length=16, choices=Action, default=Action.CARD)
    always = models.BooleanField(default=False)  # Even when nothing has changed.
    paused = models.BooleanField(default=False)

    # The card that it makes.
    title = models.CharField(max_length=300, blank=True)
    body = models.TextField(blank=True)
    assignee = models.CharField(max_length=64, blank=True)

    due_at = models.DateTimeField(null=True)  # Null while it is paused.
    acted_at = models.DateTimeField(null=True)
    last_card = models.ForeignKey(Card, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["board", "name"], name="one_routine_per_name")]

    def __str__(self) -> str:
        return self.name


class Firing(models.Model):
    """One turn of a routine, whether or not it found anything to do."""

    class Outcome(models.TextChoices):
        ACTED = "acted"
        QUIET = "quiet"
        SKIPPED = "skipped"

    routine = models.ForeignKey(Routine, models.CASCADE, related_name="firings")
    at = models.DateTimeField(default=timezone.now)
    by = models.CharField(max_length=64)
    outcome = models.CharField(max_length=8, choices=Outcome)
    text = models.TextField()

    class Meta:
        ordering = ["-id"]
