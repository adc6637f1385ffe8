import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.apps import apps
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from kanban.models.board import Board
from kanban.models.machine import Machine
from kanban.models.stage import Stage
from kanban.prepared import prepared
from profiles.models import Profile, Tenant

if TYPE_CHECKING:
    from kanban.models.run import Run
    from kanban.models.wormhole import Wormhole


class Status(models.TextChoices):
    TRIAGE = "triage"
    TODO = "todo"
    READY = "ready"
    RUNNING = "running"
    WITH_HUMAN = "with_human", "With human"
    BLOCKED = "blocked"
    SCHEDULED = "scheduled"
    REVIEW = "review"
    DONE = "done"
    ARCHIVED = "archived"


def in_words(status: str) -> str:
    """What follows "The card is"."""
    return f"in {status}" if status in (Status.TRIAGE, Status.TODO, Status.REVIEW) else status


FINISHED = frozenset({Status.DONE, Status.ARCHIVED})
UNFINISHED = frozenset(Status) - FINISHED
UNARCHIVED = frozenset(Status) - {Status.ARCHIVED}
# A query can use the index of keys only if it repeats this whole.
HOLDS_ITS_KEY = ~Q(idempotency_key="") & ~Q(status="archived")


class Lane(models.TextChoices):
    """The lanes that hold cards. `t` and `th` are views of these for one tenant."""

    FOUNDERS = "q"
    HANDED_OUT = "h"


class WorkspaceKind(models.TextChoices):
    SCRATCH = "scratch"
    DIR = "dir"
    WORKTREE = "worktree"


class Resume(models.TextChoices):
    """Where a queued card picks up."""

    WORK = "work"
    GATES = "gates"
    REVIEW = "review"


class CrewStep(models.TextChoices):
    """A card's part in a team's loop. A QA card `reviews` its Build card, and a rework card `reworks` it."""

    SPEC = "spec"
    BUILD = "build"
    QA = "qa"
    REWORK = "rework"


def new_card_id() -> str:
    return f"t_{secrets.token_hex(4)}"


def split_workspace(workspace: str) -> dict[str, Any]:
    """A card's fields for a workspace as people write it, such as `dir:PATH`."""
    kind, _, path = workspace.partition(":")
    return {"workspace_kind": kind, "workspace_path": path}


def _rows_of(model: str) -> Any:
    """By name, as that model's module imports this one."""
    return apps.get_model("kanban", model).objects


_live_run: "Callable[[str], list[Run]]" = prepared(lambda card: _rows_of("Run").filter(card=card, ended_at=None))
_open_wormhole: "Callable[[str], list[Wormhole]]" = prepared(
    lambda card: _rows_of("Wormhole").filter(card=card, closed_at=None)
)


class Card(models.Model):
    id = models.CharField(primary_key=True, max_length=10, default=new_card_id)
    board = models.ForeignKey(Board, models.PROTECT, related_name="cards", db_index=False)
    lane = models.CharField(max_length=1, choices=Lane, default=Lane.FOUNDERS)
    status = models.CharField(max_length=10, choices=Status, default=Status.TRIAGE)
    assignee = models.ForeignKey(Profile, models.PROTECT, null=True, related_name="cards", db_index=False)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, related_name="cards", db_index=False)
    priority = models.IntegerField(default=0)
    version = models.BigIntegerField(default=0)  # The id of its newest event.

    title = models.CharField(max_length=300)
    title_shared = models.BooleanField(default=True)  # False hides an agent's title from the tenant.
    body = models.TextField(blank=True)
    wanted = models.TextField(blank=True)  # The result that would satisfy whoever asked.
    context = models.TextField(blank=True)
    source = models.CharField(max_length=500, blank=True)  # Where the request came from, such as an issue's address.
    input = models.JSONField(default=dict)
    skills = models.JSONField(default=list)
    created_by = models.CharField(max_length=64)
    idempotency_key = models.CharField(max_length=200, blank=True)

    created_at = models.DateTimeField(default=timezone.now)
    moved_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)

    # Who made it. `ancestry` lists the cards above it, top first, each followed by "/".
    under = models.ForeignKey("self", models.PROTECT, null=True, related_name="subcards", db_index=False)
    root = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)
    ancestry = models.TextField(blank=True)
    made_by = models.ForeignKey("Run", models.SET_NULL, null=True, related_name="+", db_index=False)
    halts_subcards = models.BooleanField(default=False)

    # Why it stands where it does. `stage` is set only where its status does not say which stage shows it.
    stage = models.ForeignKey(Stage, models.SET_NULL, null=True, related_name="cards", db_index=False)
    reason = models.TextField(blank=True)
    block_kind = models.CharField(max_length=16, blank=True)
    held_by_person = models.BooleanField(default=False)
    cancelled = models.BooleanField(default=False)
    wakes_at = models.DateTimeField(null=True)
    resume = models.CharField(max_length=6, choices=Resume, default=Resume.WORK)

    # Attempts. `tried` names the profiles of the fallback chain that have failed in this one.
    max_runtime = models.PositiveIntegerField(null=True)
    max_retries = models.PositiveIntegerField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    tried = models.JSONField(default=list)
    not_before = models.DateTimeField(null=True)
    handoffs = models.PositiveIntegerField(default=0)

    # `workspace_path` is the folder of a `dir`, or the repository of a `worktree` (empty for the board's).
    workspace_kind = models.CharField(max_length=8, choices=WorkspaceKind, default=WorkspaceKind.SCRATCH)
    workspace_path = models.TextField(blank=True)
    # Among several machines, the worker whose disk holds files that the card needs.
    files_on = models.ForeignKey(Machine, models.PROTECT, null=True, related_name="+", db_index=False)
    branch = models.CharField(max_length=255, blank=True)
    base_branch = models.CharField(max_length=255, blank=True)
    base_commit = models.CharField(max_length=64, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    has_changes = models.BooleanField(default=False)
    merged_commit = models.CharField(max_length=64, blank=True)  # The value of `commit` that reached the base.
    needs_catch_up = models.BooleanField(default=False)  # The base is merged into its worktree before the next run.

    # Gates. `feedback` is what the last one, or a founder who reopened the card, asked for.
    verify = models.TextField(blank=True)
    needs_review = models.BooleanField(default=False)
    plans_need_approval = models.BooleanField(default=False)  # Whatever its orchestrator decides.
    gathers = models.BooleanField(default=False)  # Its changes include those of `h` cards under it.
    rounds = models.PositiveIntegerField(default=0)
    feedback = models.TextField(blank=True)
    reviewed_commit = models.CharField(max_length=64, blank=True)  # The last one that was sent back.
    reviews = models.ForeignKey("self", models.PROTECT, null=True, related_name="review_cards", db_index=False)
    reworks = models.ForeignKey("self", models.PROTECT, null=True, related_name="follow_ups", db_index=False)
    crew_step = models.CharField(max_length=6, choices=CrewStep, null=True)  # noqa: DJ001
    shipped_at = models.DateTimeField(null=True)  # Of a Build card.

    # What its owner claimed.
    summary = models.TextField(blank=True)
    result = models.TextField(blank=True)
    metadata = models.JSONField(default=dict)

    class Meta:
        indexes = [
            models.Index(fields=["board", "lane", "status", "-moved_at"], name="card_by_move"),
            models.Index(fields=["board", "lane", "status", "-priority", "created_at"], name="card_column"),
            models.Index(fields=["board", "lane", "status", "assignee"], name="card_counts"),
            models.Index(fields=["status", "assignee", "-priority", "created_at"], name="card_by_status"),
            # A claim finds its card here, and passes those that are held without reading their rows.
            models.Index(
                fields=["status", "-priority", "board", "assignee", "created_at", "resume", "not_before"],
                name="card_queue",
            ),
            models.Index(fields=["assignee", "status"], name="card_by_owner"),
            # A portal counts its tenant's cards here, and finds those delivered last, without reading their rows.
            models.Index(
                fields=[
                    *("tenant", "status", "-title_shared", "-moved_at"),
                    *("board", "lane", "cancelled", "reviews", "reworks"),
                ],
                condition=Q(tenant__isnull=False),
                name="card_by_tenant",
            ),
            models.Index(
                fields=["tenant", "board", "lane", "status"], condition=Q(tenant__isnull=False), name="card_mirror"
            ),
            models.Index(fields=["board", "status", "-priority", "created_at"], name="card_in_turn"),
            models.Index(
                fields=["board", "lane", "stage", "status", "-priority", "created_at"],
                condition=Q(stage__isnull=False),
                name="card_placed",
            ),
            models.Index(fields=["board"], condition=~Q(branch=""), name="card_with_branch"),
            models.Index(fields=["halts_subcards"], condition=Q(halts_subcards=True), name="card_halting"),
            models.Index(fields=["completed_at"], condition=Q(completed_at__isnull=False), name="card_by_completion"),
            # Nearly every row is null in these, and SQLite would walk a full index to answer "is null".
            *(
                models.Index(fields=[link], condition=Q(**{f"{link}__isnull": False}), name=f"card_{link}")
                for link in ("under", "root", "made_by", "reviews", "reworks", "files_on")
            ),
            models.Index(
                fields=["board", "crew_step", "shipped_at"], condition=Q(crew_step__isnull=False), name="card_built"
            ),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(status__in=Status.values), name="known_status"),
            models.CheckConstraint(condition=Q(lane__in=Lane.values), name="known_lane"),
            models.CheckConstraint(condition=Q(workspace_kind__in=WorkspaceKind.values), name="known_workspace"),
            models.CheckConstraint(condition=~Q(title=""), name="card_has_a_title"),
            models.CheckConstraint(
                condition=Q(assignee__isnull=False) | ~Q(status__in=["ready", "running", "with_human"]),
                name="worked_card_has_an_owner",
            ),
            models.CheckConstraint(condition=~Q(status="blocked", reason=""), name="block_has_a_reason"),
            models.CheckConstraint(condition=Q(cancelled=False) | Q(status="archived"), name="cancelled_is_archived"),
            models.CheckConstraint(condition=~Q(workspace_kind="dir", workspace_path=""), name="dir_has_a_path"),
            models.UniqueConstraint(
                fields=["board", "idempotency_key"],
                condition=HOLDS_ITS_KEY,
                name="one_card_per_key",
            ),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def in_pool(self) -> bool:
        return self.status == Status.TRIAGE and self.assignee_id is None

    @property
    def original(self) -> "Card":
        """The card whose worktree and rework rounds this one uses: itself, unless it is a follow-up."""
        return self.reworks or self

    @property
    def workspace(self) -> str:
        """As people write it."""
        return f"{self.workspace_kind}:{self.workspace_path}".removesuffix(":")

    @property
    def live_run(self) -> "Run | None":
        return next(iter(_live_run(self.id)), None)

    @property
    def open_wormhole(self) -> "Wormhole | None":
        return next(iter(_open_wormhole(self.id)), None)

    @property
    def unmerged(self) -> bool:
        return self.has_changes and self.merged_commit != self.commit

    @property
    def is_qa(self) -> bool:
        return self.crew_step == CrewStep.QA

    @property
    def unshipped(self) -> bool:
        return self.crew_step == CrewStep.BUILD and self.shipped_at is None

    @property
    def descendants(self) -> "models.QuerySet[Card]":
        return Card.objects.filter(root_id=self.root_id or self.id, ancestry__startswith=f"{self.ancestry}{self.id}/")

    @property
    def verify_command(self) -> str:
        """A board's command is about its repository, so it has nothing to check in a scratch folder."""
        if self.reviews_id:
            return ""
        work = self.original
        beside_repository = self.board.repository and work.workspace_kind == WorkspaceKind.SCRATCH
        # It could mend nothing. The card above it, or the team's Build card, is verified, and can.
        beside_builds = self.board.crewed and not work.has_changes and work.crew_step != CrewStep.BUILD
        only_looks = (
            (self.lane == Lane.HANDED_OUT or beside_builds) and self.assignee and not self.assignee.changes_code
        )
        return work.verify or ("" if beside_repository or only_looks else self.board.verify)


class Link(models.Model):
    """The child waits for the parent."""

    parent = models.ForeignKey(Card, models.CASCADE, related_name="child_links", db_index=False)
    child = models.ForeignKey(Card, models.CASCADE, related_name="parent_links")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["parent", "child"], name="one_link_per_pair"),
            models.CheckConstraint(condition=~Q(parent=F("child")), name="no_link_to_itself"),
        ]


class Relation(models.Model):
    """Two cards that bear on each other, though neither waits. It is stored once, and read from both ends."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="relations", db_index=False)
    other = models.ForeignKey(Card, models.CASCADE, related_name="related_from")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["card", "other"], name="one_relation_per_pair"),
            models.CheckConstraint(condition=~Q(card=F("other")), name="no_relation_to_itself"),
        ]


class CardLock(models.Model):
    """Cards that name the same lock never run at the same time, on any board."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="locks", db_index=False)
    name = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["card", "name"], name="one_lock_per_name")]
