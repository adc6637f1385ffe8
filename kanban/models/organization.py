from pathlib import Path

from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.card import Card
from profiles.models import Profile


class Organization(models.Model):
    """The domains and roles that work a board's tickets, as they were last loaded from their folder."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="organization")
    name = models.CharField(max_length=64)
    description = models.TextField(blank=True)
    folder = models.TextField()
    loaded_at = models.DateTimeField(default=timezone.now)
    overrides = models.JSONField(default=dict)  # The engine and command that were chosen in place of the files'.

    # For a folder in the board's repository: the branch that it follows, and the folder's tree when that was last read.
    branch = models.CharField(max_length=255, blank=True)
    tree = models.CharField(max_length=64, blank=True)
    commit = models.CharField(max_length=64, blank=True)  # Empty if the files were read from the disk.
    fault = models.TextField(blank=True)  # Why the newest merged files are not in force.

    @property
    def path_in_repository(self) -> str | None:
        """None unless it follows a branch of its board's repository."""
        folder, repository = Path(self.folder), self.board.repository
        inside = self.branch and repository and folder.is_relative_to(repository)
        return folder.relative_to(repository).as_posix() if inside else None


class Domain(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="domains", db_index=False)
    slug = models.CharField(max_length=64)
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    responsible = models.JSONField(default=list)
    not_responsible = models.JSONField(default=list)

    class Meta:
        ordering = ["slug"]
        constraints = [models.UniqueConstraint(fields=["organization", "slug"], name="one_domain_per_slug")]


class Layer(models.TextChoices):
    ORCHESTRATOR = "orchestrator"
    LEAD = "lead"
    SPECIALIST = "specialist"


class Cardinality(models.TextChoices):
    GLOBAL = "global"
    WORKTREE = "worktree"
    PLURAL = "plural"


class Role(models.Model):
    """A profile's place in one board's organization. The root orchestrator has one too, with no domain."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="roles", db_index=False)
    domain = models.ForeignKey(Domain, models.CASCADE, null=True, related_name="roles")
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="roles")
    layer = models.CharField(max_length=12, choices=Layer)
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    cardinality = models.CharField(max_length=8, choices=Cardinality)
    locks = models.JSONField(default=list)
    # JSON Schemas for a card's input and for its completion's metadata. An empty one allows anything.
    inputs = models.JSONField(default=dict)
    outputs = models.JSONField(default=dict)
    # The fields and written skills of its profile that the files set. The others are a founder's to change.
    settings = models.JSONField(default=dict)
    written_skills = models.JSONField(default=list)

    class Meta:
        ordering = ["profile_id"]
        constraints = [
            models.UniqueConstraint(fields=["organization", "profile"], name="one_role_per_profile"),
            models.UniqueConstraint(fields=["domain"], condition=Q(layer="lead"), name="one_lead_per_domain"),
            models.UniqueConstraint(
                fields=["organization"], condition=Q(layer="orchestrator"), name="one_root_orchestrator"
            ),
        ]


class Side(models.TextChoices):
    INPUT = "input"
    OUTPUT = "output"


class Mismatch(models.Model):
    """A handover that broke a role's contract. It names the role, so that it outlives a reload."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="mismatches")
    role = models.CharField(max_length=64)
    side = models.CharField(max_length=6, choices=Side)
    sender = models.CharField(max_length=64)
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="mismatches")
    faults = models.JSONField()  # Pairs of a field and what is wrong with it.
    created_at = models.DateTimeField(default=timezone.now)
