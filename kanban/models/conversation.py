import secrets

from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card, split_workspace
from kanban.models.plan import Plan


def new_conversation_id() -> str:
    return f"c_{secrets.token_hex(4)}"


class Conversation(models.Model):
    """Founders and one agent, about one ticket, which need not exist yet."""

    id = models.CharField(primary_key=True, max_length=10, default=new_conversation_id)
    board = models.ForeignKey(Board, models.CASCADE, related_name="conversations", db_index=False)
    card = models.OneToOneField(Card, models.CASCADE, null=True, related_name="conversation")
    tenant = models.CharField(max_length=64, blank=True)  # For the ticket that it will make.
    title = models.CharField(max_length=300)
    agent = models.CharField(max_length=64)
    plan = models.ForeignKey(Plan, models.SET_NULL, null=True, related_name="conversations")  # Its newest draft.
    created_by = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)
    active_at = models.DateTimeField(default=timezone.now)

    # Since when a reply is owed that no run has taken up, and the profiles whose engines have failed to give it.
    due_at = models.DateTimeField(null=True)
    tried = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(fields=["board", "-active_at"], name="conversation_by_board"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="conversation_due"),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def url(self) -> str:
        return f"/chat/{self.id}/"

    @property
    def about(self) -> Card:
        """Its ticket. Until there is one, a blank card with the board's defaults, which is never saved."""
        if self.card:
            return self.card
        return Card(board=self.board, tenant_id=self.tenant or None, **split_workspace(self.board.default_workspace))


class Message(models.Model):
    class Kind(models.TextChoices):
        SAID = "said"  # By a founder.
        REPLY = "reply"  # By the agent. It grows while its run is live.
        NOTE = "note"  # What was decided.

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    kind = models.CharField(max_length=5, choices=Kind)
    author = models.CharField(max_length=64)
    text = models.TextField(blank=True)
    run = models.OneToOneField("Run", models.CASCADE, null=True, related_name="reply")
    created_at = models.DateTimeField(default=timezone.now)

    # The revision that it proposed or decided on.
    plan = models.ForeignKey(Plan, models.SET_NULL, null=True, related_name="messages")
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["id"]
