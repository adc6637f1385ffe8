"""The folders of a board that is being deleted, on whichever machines have them."""

import contextlib
from pathlib import Path

from django.conf import settings
from django.db.models import Q

from kanban.folders import home, machine_id, run_folder
from kanban.models import Attachment, Board, Card, Machine, WorkspaceKind
from kanban.queries.board_life import scratch_folders
from kanban.storage import errands, files
from kanban.workspaces import freeing, life
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.location import location, within
from kanban.workspaces.removal import remove_tree
from kanban.workspaces.repository import repository_of

_FREEING_SECONDS = 300


def kept_folder(name: str) -> Path:
    return home() / "deleted-boards" / name


def free_everywhere(board: Board, unmerged: str | None, kept_in: str | None) -> list[str]:
    """Returns the branches that are left. A worker that alone has some of its files must answer."""
    holders = Machine.objects.filter(id__in=board.cards.filter(files_on__isnull=False).values("files_on"))
    branches = free_here(board.slug, unmerged, kept_in)
    for worker in dict.fromkeys([*holders, *errands.workers()]) if settings.COCKPIT_CLUSTER else ():
        if worker.id != machine_id():
            branches += errands.ask(worker, "free_board", board.slug, unmerged, kept_in, patience=_FREEING_SECONDS)
    _free_attachments(board, kept_folder(kept_in) if kept_in else None)
    return list(dict.fromkeys(branches))


def free_here(slug: str, unmerged: str | None, kept_in: str | None) -> list[str]:
    board = Board.objects.get(slug=slug)
    branches = _free_worktrees(board, unmerged)
    for folder in scratch_folders(board):
        if _used_elsewhere(board, folder):
            continue
        if kept_in and any(folder.glob("*")):
            _move(folder, kept_folder(kept_in) / folder.name / "scratch")
        remove_tree(folder)
    for run_id in board.runs.values_list("id", flat=True):
        remove_tree(run_folder(run_id))
    return branches


def _free_worktrees(board: Board, choice: str | None) -> list[str]:
    for review in board.cards.filter(reviews__workspace_kind=WorkspaceKind.WORKTREE):
        if location(review).exists():
            freeing.free_checkout(review)
    if settings.COCKPIT_CLUSTER:
        own = board.cards.filter(workspace_kind=WorkspaceKind.WORKTREE, reviews=None, reworks=None)
        for card in own.exclude(files_on=machine_id()):
            if location(card).exists() and not _used_elsewhere(board, location(card)):
                freeing.free_copy(card)
    kept = []
    for card in list(board.cards.filter(Q(files_on=None) | Q(files_on=machine_id())).exclude(branch="")):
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


def _free_attachments(board: Board, kept_in: Path | None) -> None:
    attachments = list(Attachment.objects.filter(card__board=board))
    for attachment in attachments:
        files.bring([attachment.path] if kept_in else [])
        if kept_in and attachment.path.exists():
            name = attachment.filename.encode()[-200:].decode(errors="ignore").replace("/", "_")
            _move(attachment.path, kept_in / attachment.card_id / "attachments" / f"{attachment.id}-{name}")
        files.delete(attachment.path)
    for folder in {attachment.path.parent for attachment in attachments}:
        remove_tree(folder)


def _used_elsewhere(board: Board, folder: Path) -> bool:
    """A card of another board may have been given it as a dir workspace."""
    return Card.objects.filter(within(folder.resolve())).exclude(board=board).exists()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
