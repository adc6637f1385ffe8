from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card
from kanban.models.conversation import Conversation
from kanban.models.machine import Machine
from kanban.models.plan import Plan


class Result(models.TextChoices):
    """What a run told the board. The first one stands."""

    COMPLETED = "completed"
    BLOCKED = "blocked"
    ASKED = "asked"
    WAITING = "waiting"
    REJECTED = "rejected"


class Outcome(models.TextChoices):
    """How a run ended, in Hermes's words where it has them."""

    COMPLETED = "completed"
    BLOCKED = "blocked"
    WAITING = "dependency_wait", "Waiting for sub-cards"
    REJECTED = "changes_requested", "Requested changes"
    VERIFY_FAILED = "verify_failed", "Failed verification"
    CONTRACT_FAILED = "contract_failed", "Broke its contract"
    CONFLICT = "merge_conflict", "Conflicts with the ticket"
    STOPPED = "reclaimed", "Stopped"
    OVER_BUDGET = "over_budget", "Over budget"
    QUOTA = "rate_limited", "Out of quota"
    SIGN_IN = "sign_in_failed", "Not signed in"
    SPAWN_FAILED = "spawn_failed", "Could not start"
    WORKSPACE_FAILED = "workspace_failed", "Workspace fault"
    DENIED = "denied", "Tool calls denied"
    NO_RESULT = "protocol_violation", "Gave no result"
    TIMED_OUT = "timed_out", "Timed out"
    SILENT = "stale", "Went silent"
    CRASHED = "crashed"


class Run(models.Model):
    """One attempt at a card or one turn of a conversation. It is live until its whole process tree is dead."""

    # A turn has no card, even when its conversation has a ticket: it runs beside that card's own run.
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="runs")
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="runs", db_index=False)
    board = models.ForeignKey(Board, models.PROTECT, related_name="runs", db_index=False)
    machine = models.ForeignKey(Machine, models.PROTECT, related_name="runs", db_index=False)
    # A planning run drafts this plan for its card, which stays in triage.
    plan = models.ForeignKey(Plan, models.CASCADE, null=True, related_name="runs")

    # Names, not links, so that history outlives a profile. A run with no engine only takes a card through its gates.
    profile = models.CharField(max_length=64)
    lender = models.CharField(max_length=64, blank=True)
    engine = models.CharField(max_length=16, blank=True)
    model = models.CharField(max_length=200, blank=True)
    account = models.CharField(max_length=32, blank=True)
    session = models.CharField(max_length=200, blank=True)

    mark = models.BigIntegerField()  # Every process of its tree carries this.
    token_digest = models.CharField(max_length=64, blank=True, db_index=True)

    started_at = models.DateTimeField(default=timezone.now)
    heartbeat_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)  # Its agent is dead, and can write nothing more.
    ended_at = models.DateTimeField(null=True)
    step = models.CharField(max_length=300, blank=True)
    comments_seen = models.BigIntegerField(default=0)  # The newest comment that has reached the agent.

    # What the agent claimed.
    result = models.CharField(max_length=10, choices=Result, blank=True)
    result_by = models.CharField(max_length=64, blank=True)
    block_kind = models.CharField(max_length=16, blank=True)
    summary = models.TextField(blank=True)
    result_text = models.TextField(blank=True)
    metadata = models.JSONField(default=dict)
    wants_review = models.BooleanField(default=False)

    # What the system saw. `failure` is the outcome that it gets if it has no result.
    stopped_by = models.CharField(max_length=64, blank=True)
    failure = models.CharField(max_length=20, choices=Outcome, blank=True)
    error = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    resets_at = models.DateTimeField(null=True)
    denied = models.JSONField(default=list)
    commit = models.CharField(max_length=64, blank=True)
    changed_files = models.JSONField(default=list)
    verify_command = models.TextField(blank=True)
    verify_passed = models.BooleanField(null=True)
    verify_output = models.TextField(blank=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)

    # Null means unknown.
    seconds = models.FloatField(default=0)
    input_tokens = models.BigIntegerField(null=True)
    cached_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cost = models.DecimalField(max_digits=14, decimal_places=6, null=True)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["board", "started_at", "outcome"], name="run_by_board"),
            models.Index(fields=["profile", "started_at"], name="run_by_profile"),
            models.Index(fields=["ended_at"], name="run_by_end"),
            models.Index(fields=["commit"], condition=~Q(commit=""), name="run_by_commit"),
            models.Index(fields=["conversation"], condition=Q(conversation__isnull=False), name="run_conversation"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["card"], condition=Q(ended_at=None), name="one_live_run_per_card"),
            models.UniqueConstraint(fields=["conversation"], condition=Q(ended_at=None), name="one_live_turn"),
            models.CheckConstraint(
                condition=Q(card__isnull=False, conversation=None) | Q(card=None, conversation__isnull=False),
                name="run_has_one_subject",
            ),
            models.CheckConstraint(
                condition=Q(ended_at=None, outcome="") | Q(ended_at__isnull=False, outcome__in=Outcome.values),
                name="ended_run_has_an_outcome",
            ),
        ]

    @property
    def own_card(self) -> Card:
        """For code that a turn never reaches."""
        assert self.card is not None
        return self.card

    @property
    def about(self) -> Card:
        """The card whose files, tenant and budgets apply. It is only to be read, as a turn's may not exist yet."""
        return self.conversation.about if self.conversation else self.own_card

    @property
    def is_planning(self) -> bool:
        """It can only read and propose, and it moves no card."""
        return bool(self.plan_id or self.conversation_id)

    @property
    def title(self) -> str:
        return f"Chat: {self.conversation.title}" if self.conversation else self.own_card.title

    @property
    def url(self) -> str:
        return self.conversation.url if self.conversation else f"/c/{self.card_id}/"
