"""Deletes a board: first its files, then its rows. Work and files go only where the payload says "drop"."""

import contextlib
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from kanban.actor import founder
from kanban.folders import home, run_folder
from kanban.hosting.control import clear_board
from kanban.lifecycle.events import record_general
from kanban.models import Allowance, Attachment, Board, Card, Comment, Job, WorkspaceKind
from kanban.queries.board_life import scratch_folders
from kanban.transaction import write
from kanban.workspaces import life
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.location import location
from kanban.workspaces.removal import remove_tree


def run(job: Job) -> timedelta | None:
    board = Board.objects.filter(slug=job.payload["board"], archived=True).first()
    if board is None:
        return None
    if not clear_board(board):
        return timedelta(seconds=1)
    owed = Job.objects.filter(card__board=board)
    if board.runs.filter(ended_at=None).exists() or owed.filter(failures=0, due_at__lte=timezone.now()).exists():
        return timedelta(seconds=1)
    with write(quietly=True):
        owed.delete()
    kept_in = home() / "deleted-boards" / job.payload["folder"]
    branches = _free_worktrees(board, job.payload["unmerged"])
    _free_files(board, None if job.payload["files"] == "drop" else kept_in)
    for run_id in board.runs.values_list("id", flat=True):
        remove_tree(run_folder(run_id))

    with write(quietly=True):
        board.cards.exclude(under=None, root=None, reviews=None, reworks=None).update(
            under=None, root=None, reviews=None, reworks=None
        )
    _delete_in_batches(board.events.all(), 2000)
    _delete_in_batches(Comment.objects.filter(card__board=board), 500)
    _delete_in_batches(board.runs.all(), 25)
    _delete_in_batches(board.cards.all(), 200)
    with write():
        board.events.all().delete()
        Allowance.objects.filter(key__startswith=f"board-runs:{board.slug}:").delete()
        kept = {"branches": branches, "files": str(kept_in) if kept_in.exists() else None}
        record_general(None, founder(job.payload["by"]), "board_deleted", slug=board.slug, name=board.name, **kept)
        board.delete()
        # With the board, so that a crash cannot leave this job to a new one of the same name.
        Job.objects.filter(id=job.id).delete()
    return None


def _free_worktrees(board: Board, choice: str | None) -> list[str]:
    """Returns the branches that are left."""
    from kanban.workspaces import freeing  # GitPython is slow to import.
    from kanban.workspaces.checkout import Checkout
    from kanban.workspaces.repository import repository_of

    for review in board.cards.filter(reviews__workspace_kind=WorkspaceKind.WORKTREE):
        if location(review).exists():
            freeing.free_review_checkout(review)
    kept = []
    for card in list(board.cards.exclude(branch="")):
        if _used_elsewhere(board, location(card)):
            kept.append(card.branch)
        elif freeing.free_worktree(card, drop=choice == "drop"):
            kept.append(card.branch)
            # The folder stays too, unless all that it holds can be put on the branch.
            with contextlib.suppress(WorkspaceError):
                if choice == "keep" and location(card).exists():
                    life.snapshot(card)
                    repository = repository_of(card)
                    with repository.lock():
                        Checkout(repository, location(card)).remove()
    return kept


def _free_files(board: Board, kept_in: Path | None) -> None:
    for folder in scratch_folders(board):
        if _used_elsewhere(board, folder):
            continue
        if kept_in and any(folder.glob("*")):
            _move(folder, kept_in / folder.name / "scratch")
        remove_tree(folder)
    attachments = list(Attachment.objects.filter(card__board=board))
    for attachment in attachments:
        if kept_in and attachment.path.exists():
            name = attachment.filename.encode()[-200:].decode(errors="ignore").replace("/", "_")
            _move(attachment.path, kept_in / attachment.card_id / "attachments" / f"{attachment.id}-{name}")
    for folder in {attachment.path.parent for attachment in attachments}:
        remove_tree(folder)


def _used_elsewhere(board: Board, folder: Path) -> bool:
    """A card of another board may have been given it as a dir workspace."""
    inside = Q(workspace_path=str(folder.resolve())) | Q(workspace_path__startswith=f"{folder.resolve()}/")
    return Card.objects.filter(inside).exclude(board=board).exists()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _delete_in_batches(rows: QuerySet[Any], size: int) -> None:
    """So that other boards' commands never wait long for the write lock."""
    while batch := list(rows.order_by().values_list("pk", flat=True)[:size]):
        with write(quietly=True):
            rows.model.objects.filter(pk__in=batch).delete()
