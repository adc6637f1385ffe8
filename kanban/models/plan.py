import secrets

from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card


def new_plan_id() -> str:
    return f"p_{secrets.token_hex(4)}"


class PlanState(models.TextChoices):
    QUEUED = "queued"  # For a planning run.
    DRAFTING = "drafting"
    WAITING = "waiting"  # For a founder.
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"  # Its card left triage.


ORCHESTRATED = "orchestrator"  # The source of a plan that a ticket's own run proposed.
OPEN_STATES = (PlanState.QUEUED, PlanState.DRAFTING, PlanState.WAITING)


class Plan(models.Model):
    """A proposed graph of cards. Nothing in it exists on the board until a founder accepts its newest revision."""

    id = models.CharField(primary_key=True, max_length=10, default=new_plan_id)
    board = models.ForeignKey(Board, models.CASCADE, related_name="plans", db_index=False)
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="plans")  # The original, if it has one.
    tenant = models.CharField(max_length=64, blank=True)  # For a plan with no original.
    title = models.CharField(max_length=300)
    source = models.CharField(max_length=80)  # "specify", "decompose", "document", "orchestrator" or "template NAME".
    state = models.CharField(max_length=9, choices=PlanState, db_index=True)
    revision = models.PositiveIntegerField(default=0)
    idempotency_key = models.CharField(max_length=200, blank=True)
    created_by = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    # For a plan that an agent drafts.
    planner = models.CharField(max_length=64, blank=True)
    note = models.TextField(blank=True)
    automatic = models.BooleanField(default=False)

    # For an orchestrator's plan: whether it asked for approval and why, and what else made it wait for that.
    asks_approval = models.BooleanField(null=True)
    why = models.TextField(blank=True)
    held_because = models.TextField(blank=True)

    # How it ended.
    closed_by = models.CharField(max_length=64, blank=True)
    reason = models.TextField(blank=True)
    made = models.JSONField(default=dict)  # The id of each card, by its key.

    class Meta:
        indexes = [
            models.Index(fields=["board", "state"], name="plan_by_board"),
            models.Index(fields=["created_at"], name="plan_by_time"),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(state__in=PlanState.values), name="known_plan_state"),
            models.UniqueConstraint(fields=["card"], condition=Q(state__in=OPEN_STATES), name="one_open_plan_per_card"),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES


class PlanRevision(models.Model):
    """Never changed: an edit makes the next one."""

    plan = models.ForeignKey(Plan, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    document = models.JSONField()
    basis = models.CharField(max_length=64, blank=True)  # A digest of what it would replace in the original.
    author = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["plan", "number"], name="one_revision_per_number")]
