"""A workspace before and after a run. Each step can be repeated after a crash, and none holds the write lock."""

from pathlib import Path

from django.conf import settings

from kanban.dispatch.checks import Check
from kanban.models import Card, Remote, Run, WorkspaceKind
from kanban.storage.handover import find_folder
from kanban.workspaces import hands_off, remotes, travel, worktrees
from kanban.workspaces.base import Prepared, Snapshot, WorkspaceError
from kanban.workspaces.location import shared_location, works_on_a_copy
from kanban.workspaces.sources import sources


def prepare(card: Card) -> Prepared:
    kind = (card.reviews or card.original).workspace_kind
    if kind == WorkspaceKind.WORKTREE:
        return travel.patiently(card, lambda: worktrees.prepare(card))
    path = shared_location(card)
    if kind == WorkspaceKind.SCRATCH:
        path.mkdir(parents=True, exist_ok=True)
    else:
        if settings.COCKPIT_CLUSTER:
            find_folder(card, path)
        _ensure_users_folder(path)
    return hands_off.make_copy(card) if works_on_a_copy(card) else Prepared(path)


def finish_setup(card: Card, check: Check) -> str:
    """Notes that the setup command has passed, or returns what to say of its failure."""
    if not check.passed:
        return f"The setup command of board {card.board_id} fails: {card.board.setup}\n\n{check.output}"
    worktrees.mark_set_up(card)
    return ""


def differs_from_base(card: Card) -> bool:
    return (card.reviews or card.original).has_changes or any(source.unmerged for source in sources(card))


def snapshot(card: Card) -> Snapshot | None:
    """Commits whatever is in a worktree. Other workspaces, and a review's checkout, are never committed."""
    if card.reviews_id or card.original.workspace_kind != WorkspaceKind.WORKTREE:
        hands_off.tell_of_checkout(card)
        return None
    return travel.patiently(card, lambda: worktrees.snapshot(card))


def unresolved_conflicts(card: Card, run: Run) -> str:
    """What to tell the card's owner, if the run's commit still holds the conflicts of a merge."""
    if not run.commit:
        return ""
    return worktrees.unresolved_conflicts(card, run)


def check_shared(repository: str, url: str = "") -> None:
    """Among several machines: refuses a repository that they could not all clone, and notes where they can."""
    remotes.check(Path(repository), url)


def check_known(repository: str) -> None:
    if not Remote.objects.filter(path=repository).exists():
        check_shared(repository)


def _ensure_users_folder(path: Path) -> None:
    # Only the last part is made: a missing parent is more likely a typing slip or a disk that is not mounted.
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise WorkspaceError(
            f"The workspace {path} cannot be used: {error.strerror}. Make that folder, or edit the card's workspace."
        ) from error
