from django.db import models
from django.db.models import Q

from kanban.models.board import Board
from kanban.models.card import Card
from profiles.models import Profile


class Allowance(models.Model):
    """How far founders have let the use of one limit go, beyond its own size."""

    key = models.CharField(primary_key=True, max_length=255)
    ceiling = models.FloatField(default=0)


class Budget(models.Model):
    """A ceiling on what one card (with those under it), one profile or one board may use."""

    class Measure(models.TextChoices):
        TOKENS = "tokens"
        SECONDS = "seconds"
        RUNS = "runs"
        DOLLARS = "dollars"

    class Period(models.TextChoices):
        RUN = "run"
        DAY = "day"
        MONTH = "month"
        TOTAL = "total"

    board = models.ForeignKey(Board, models.CASCADE, null=True, related_name="budgets")
    profile = models.ForeignKey(Profile, models.CASCADE, null=True, related_name="budgets")
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="budgets")
    measure = models.CharField(max_length=8, choices=Measure)
    period = models.CharField(max_length=5, choices=Period)
    amount = models.DecimalField(max_digits=20, decimal_places=6)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(condition=Q(amount__gt=0), name="budget_is_positive"),
            models.CheckConstraint(
                condition=Q(board__isnull=False, profile=None, card=None)
                | Q(board=None, profile__isnull=False, card=None)
                | Q(board=None, profile=None, card__isnull=False),
                name="budget_has_one_subject",
            ),
        ]

    @property
    def key_prefix(self) -> str:
        """How the keys of its allowances begin."""
        return f"budget:{self.id}:"
