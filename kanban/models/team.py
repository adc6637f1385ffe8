from django.db import models
from django.utils import timezone

from kanban.models.board import Board
from profiles.models import Profile

QA_ROLE = "qa"
SPEC_ROLE = "spec"


class Team(models.Model):
    """A crew that was installed from a pack, with the board that it works on."""

    slug = models.CharField(primary_key=True, max_length=64)
    board = models.OneToOneField(Board, models.CASCADE, related_name="team")
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    topology = models.CharField(max_length=64, blank=True)  # As the pack spells it, known to us or not.
    handoffs = models.JSONField(default=list)  # The pack's own words on how work moves.
    memory = models.TextField(blank=True)  # What every member's runs are told.
    installed_at = models.DateTimeField(default=timezone.now)
    blueprint = models.JSONField(default=dict)  # The pack as it was last read, with its members' packs.
    baseline = models.JSONField(default=dict)  # What that pack gave, by which a founder's edits are told apart.
    stamp = models.CharField(max_length=32, blank=True)  # Tells, after a crash, whether an install was committed.

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name


class Member(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="members", db_index=False)
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=64)  # In lower case.
    summary = models.TextField(blank=True)
    position = models.PositiveIntegerField()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["team", "profile"], name="one_seat_per_profile")]
