from pathlib import Path

from django.conf import settings
from django.db.models import Q

from kanban.folders import workspaces_root
from kanban.models import Card, WorkspaceKind
from kanban.teams.folder import team_folder


def location(card: Card) -> Path:
    """The folder that a card works in: its `shared_location`, or a copy of that if it may not change it."""
    return workspaces_root() / "scratch" / card.id / "copy" if works_on_a_copy(card) else shared_location(card)


def is_hands_off(card: Card) -> bool:
    """Whether its runs may not change the project's code."""
    owner = card.assignee
    return bool(owner and owner.engine and not card.held_by_person and (card.is_qa or not owner.changes_code))


def works_on_a_copy(card: Card) -> bool:
    kind = (card.reviews or card.original).workspace_kind
    shared = kind == WorkspaceKind.DIR or (kind == WorkspaceKind.SCRATCH and bool(card.reviews_id or card.reworks_id))
    return shared and is_hands_off(card)


def shared_location(card: Card) -> Path:
    """The folder of a card's workspace, whether or not it exists yet.

    A follow-up works in its original's. A review has a checkout of its own if it reviews a worktree, and otherwise
    works in the folder that it reviews.
    """
    work = card.reviews or card.original
    if work.workspace_kind == WorkspaceKind.DIR:
        return (settings.COCKPIT_CLUSTER and _in_our_team_folder(work)) or Path(work.workspace_path)
    if card.reviews_id and work.workspace_kind == WorkspaceKind.WORKTREE:
        return workspaces_root() / "review" / card.id
    return workspaces_root() / work.workspace_kind / work.id


def _in_our_team_folder(work: Card) -> Path | None:
    """A team's folder is in the data folder, so a card names it as some other machine spells it."""
    _, named, rest = f"{work.workspace_path}/".partition(f"/teams/{work.board_id}/repos/")
    folder = team_folder(work.board_id)
    # The folder stays when its team is removed. On a board that never had one, the path is the user's own.
    return folder / "repos" / rest if named and (work.board.crewed or folder.is_dir()) else None


def within(folder: Path) -> Q:
    """The cards whose workspace is this folder, or one in it."""
    return Q(workspace_path=str(folder)) | Q(workspace_path__startswith=f"{folder}/")


def overlapping(folder: Path) -> Q:
    return within(folder) | Q(workspace_path__in=[str(each) for each in folder.parents])
