from django.db import models
from django.db.models import Q
from django.utils import timezone

from profiles.models import Profile, validate_name


class Board(models.Model):
    class LandsBy(models.TextChoices):
        MERGE = "merge"
        PULL_REQUEST = "pull-request"

    slug = models.CharField(primary_key=True, max_length=64, validators=[validate_name])
    name = models.CharField(max_length=200)
    subject = models.CharField(max_length=300, blank=True)
    description = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    time_zone = models.CharField(max_length=64, blank=True)  # Of its routines. The first one sets it.
    paused = models.BooleanField(default=False)
    private = models.BooleanField(default=False)
    archived = models.BooleanField(default=False)
    is_demo = models.BooleanField(default=False)
    organized = models.BooleanField(default=False, editable=False)  # It has an organization. This saves a query.
    crewed = models.BooleanField(default=False, editable=False)  # Only then is its team looked for.

    repository = models.TextField(blank=True)
    base_branch = models.CharField(max_length=255, blank=True)
    default_workspace = models.TextField(default="scratch")
    setup = models.TextField(blank=True)
    copy_files = models.JSONField(default=list, blank=True)  # Ignored files that each worktree gets a copy of.
    verify = models.TextField(blank=True)
    check_timeout = models.PositiveIntegerField(default=1800)  # Seconds, for setup and for verify.

    reviewer = models.ForeignKey(Profile, models.SET_NULL, null=True, blank=True, related_name="+")
    orchestrator = models.ForeignKey(Profile, models.SET_NULL, null=True, blank=True, related_name="+")
    reviews_changes = models.BooleanField(default=True)
    lands_by = models.CharField(max_length=16, choices=LandsBy, default=LandsBy.MERGE)
    auto_merge = models.BooleanField(default=False)
    auto_decompose = models.BooleanField(default=False)
    plans_need_approval = models.BooleanField(default=False)  # Whatever a ticket's orchestrator decides.

    max_running = models.PositiveIntegerField(null=True, blank=True)
    max_subcards = models.PositiveIntegerField(default=100)
    max_depth = models.PositiveIntegerField(default=8)
    max_handoffs = models.PositiveIntegerField(default=10)
    max_card_runs = models.PositiveIntegerField(default=40)  # In one UTC day, as is the next.
    max_board_runs = models.PositiveIntegerField(default=2000)
    last_turn = models.BigIntegerField(default=0)  # Its newest run, so that boards take turns.

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name


class Installation(models.Model):
    """The switches that cover every board. There is at most one row."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    paused = models.BooleanField(default=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_installation")]
