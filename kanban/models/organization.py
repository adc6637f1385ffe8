from django.db import models
from django.db.models import Q
from django.utils import timezone

from kanban.models.board import Board
from profiles.models import Profile


class Organization(models.Model):
    """The domains and roles that work a board's tickets, as they were last loaded from their folder."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="organization")
    name = models.CharField(max_length=64)
    folder = models.TextField()
    loaded_at = models.DateTimeField(default=timezone.now)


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

    class Meta:
        ordering = ["profile_id"]
        constraints = [
            models.UniqueConstraint(fields=["organization", "profile"], name="one_role_per_profile"),
            models.UniqueConstraint(fields=["domain"], condition=Q(layer="lead"), name="one_lead_per_domain"),
            models.UniqueConstraint(
                fields=["organization"], condition=Q(layer="orchestrator"), name="one_root_orchestrator"
            ),
        ]
