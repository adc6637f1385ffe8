from pathlib import Path

from kanban.folders import workspaces_root
from kanban.models import Card, WorkspaceKind


def location(card: Card) -> Path:
    """The folder that a card works in, whether or not it exists yet.

    A follow-up works in its original's. A review has a checkout of its own if it reviews a worktree, and otherwise
    works in the folder that it reviews.
    """
    work = card.reviews or card.original
    if work.workspace_kind == WorkspaceKind.DIR:
        return Path(work.workspace_path)
    if card.reviews_id and work.workspace_kind == WorkspaceKind.WORKTREE:
        return workspaces_root() / "review" / card.id
    return workspaces_root() / work.workspace_kind / work.id
