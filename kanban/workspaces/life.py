"""A workspace before and after a run. Each step can be repeated after a crash, and none holds the write lock.

GitPython is slow to import, so `worktrees` is loaded only for a card that has one.
"""

from pathlib import Path

from kanban.models import Card, Run, WorkspaceKind
from kanban.workspaces.base import Prepared, Snapshot, WorkspaceError
from kanban.workspaces.location import location


def prepare(card: Card) -> Prepared:
    kind = (card.reviews or card.original).workspace_kind
    if kind == WorkspaceKind.WORKTREE:
        from kanban.workspaces import worktrees

        return worktrees.prepare(card)
    path = location(card)
    if kind == WorkspaceKind.SCRATCH:
        path.mkdir(parents=True, exist_ok=True)
    else:
        _ensure_users_folder(path)
    return Prepared(path)


def mark_set_up(card: Card) -> None:
    from kanban.workspaces import worktrees

    worktrees.mark_set_up(card)


def differs_from_base(card: Card) -> bool:
    from kanban.workspaces.sources import sources

    return (card.reviews or card.original).has_changes or any(source.unmerged for source in sources(card))


def snapshot(card: Card) -> Snapshot | None:
    """Commits whatever is in a worktree. Other workspaces, and a review's checkout, are never committed."""
    if card.reviews_id or card.original.workspace_kind != WorkspaceKind.WORKTREE:
        return None
    from kanban.workspaces import worktrees

    return worktrees.snapshot(card)


def unresolved_conflicts(card: Card, run: Run) -> str:
    """What to tell the card's owner, if the run's commit still holds the conflicts of a merge."""
    if not run.commit:
        return ""
    from kanban.workspaces import worktrees

    return worktrees.unresolved_conflicts(card, run)


def _ensure_users_folder(path: Path) -> None:
    # Only the last part is made: a missing parent is more likely a typing slip or a disk that is not mounted.
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise WorkspaceError(
            f"The workspace {path} cannot be used: {error.strerror}. Make that folder, or edit the card's workspace."
        ) from error
