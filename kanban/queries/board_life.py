"""What archiving or deleting a board would touch."""

from dataclasses import dataclass
from pathlib import Path

from django.db.models import F, Q

from kanban.folders import workspaces_root
from kanban.models import Attachment, Board, Card, Job, Run, WorkspaceKind
from kanban.models.card import UNFINISHED
from kanban.queries.unindexed import unindexed

DELETING = "delete_board"


@dataclass(frozen=True)
class Stakes:
    cards: int
    live_runs: list[Run]
    unmerged: list[Card]
    attachments: int
    scratch_folders: int

    @property
    def has_files(self) -> bool:
        return bool(self.attachments or self.scratch_folders)


def stakes(board: Board) -> Stakes:
    live = list(Run.objects.filter(ended_at=None, board=board).select_related("card"))
    running = [run.card for run in live if run.card and not run.plan_id]
    # An unfinished or discarded card's worktree may hold work that nothing has committed yet.
    at_risk = Q(status__in=UNFINISHED) | Q(cancelled=True) | (Q(has_changes=True) & ~Q(merged_commit=F("commit")))
    starting = [card.id for card in running if card.workspace_kind == WorkspaceKind.WORKTREE and not card.reviews_id]
    cards = Card.objects.filter(unindexed(board=board))
    unmerged = cards.filter((at_risk & ~Q(branch="")) | Q(id__in=starting)).only("title", "branch", "status")
    filling = {card.id for card in running if card.workspace_kind == WorkspaceKind.SCRATCH}
    scratch = filling | {folder.name for folder in scratch_folders(board) if any(folder.glob("*"))}
    on_workers = board.cards.filter(
        files_on__isnull=False, workspace_kind=WorkspaceKind.SCRATCH, reviews=None, reworks=None
    )
    scratch |= set(on_workers.values_list("id", flat=True))
    attachments = Attachment.objects.filter(unindexed(card__board=board)).count()
    return Stakes(board.cards.count(), live, list(unmerged.order_by("created_at")), attachments, len(scratch))


def scratch_folders(board: Board) -> list[Path]:
    root = workspaces_root() / WorkspaceKind.SCRATCH
    names = {path.name for path in root.glob("t_*")} if not root.is_symlink() else set()
    return [
        root / name for name in sorted(names.intersection(board.cards.values_list("id", flat=True) if names else ()))
    ]


def deletions() -> dict[str, Job]:
    """By the slug of the board that each is deleting."""
    return {job.payload["board"]: job for job in Job.objects.filter(kind=DELETING)}
