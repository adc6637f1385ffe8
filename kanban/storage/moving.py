"""Sharing what a data folder gathered while it was the only one, or got by an import."""

from collections.abc import Callable
from pathlib import Path

from django.db.models import Q, QuerySet

from kanban.folders import home, machine_id, runs_root
from kanban.models import Attachment, Board, Card, Machine, Run, Status, StoredFile, WorkspaceKind
from kanban.storage import blocks, files, logs, pins
from kanban.transaction import write
from kanban.workspaces import remotes
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.location import shared_location
from kanban.workspaces.repository import Repository

_BATCH = 500


def copy_files() -> int:
    """Copies the logs and attachments that the database lacks, and returns how many. The originals stay."""
    count = sum(map(logs.ship_if_behind, ended_runs_here(Q(card__isnull=False))))
    for folder in (home() / "attachments").glob("t_*/"):
        for attachment in Attachment.objects.filter(card=folder.name):
            name = files.name_of(attachment.path)
            if attachment.path.is_file() and not StoredFile.objects.filter(name=name).exists():
                with attachment.path.open("rb") as source:
                    blocks.save(name, source)
                count += 1
    return count


def ended_runs_here(*conditions: Q) -> list[int]:
    """Those with a folder. A live run's logs are its supervisor's to copy."""
    ids = sorted(int(path.name) for path in runs_root().glob("[1-9]*") if path.name.isdecimal())
    ended = Run.objects.filter(*conditions, ended_at__isnull=False).values_list("id", flat=True)
    return [each for start in range(0, len(ids), _BATCH) for each in ended.filter(id__in=ids[start : start + _BATCH])]


def move_in(tell: Callable[[str], None]) -> int:
    """For the data folder of an installation that was on one machine, and that goes on as a worker's."""
    for board in Board.objects.exclude(repository=""):
        _share_branches(board.repository, board.cards.filter(workspace_path=""), tell)
    own = Card.objects.filter(workspace_kind=WorkspaceKind.WORKTREE).exclude(workspace_path="")
    for path in own.exclude(branch="").values_list("workspace_path", flat=True).distinct():
        _share_branches(path, own.filter(workspace_path=path), tell)
    if Machine.objects.filter(id=machine_id()).exists():
        for card in Card.objects.filter(files_on=None, reviews=None, reworks=None).iterator():
            if _is_only_here(card):
                with write(quietly=True):
                    pins.pin(card, machine_id())
    return copy_files()


def _is_only_here(card: Card) -> bool:
    if card.workspace_kind == WorkspaceKind.WORKTREE and card.status in (Status.REVIEW, Status.DONE):
        return False  # It passed its gates, so all of it is on its branch.
    folder = shared_location(card)
    return folder.is_dir() if card.workspace_kind == WorkspaceKind.DIR else any(folder.glob("*"))


def _share_branches(path: str, cards: QuerySet[Card], tell: Callable[[str], None]) -> None:
    try:
        repository = Repository(Path(path))
        remotes.require_url(Path(path))
        for card in cards.exclude(branch=""):
            if commit := repository.resolve(f"refs/heads/{card.branch}") or card.commit:
                Base(repository, card.base_branch).push(commit, card.branch)
        for name in {repository.current_branch(), *cards.values_list("base_branch", flat=True)} - {""}:
            base = Base(repository, name)
            if base.local() and not repository.contains(base.fetched(), base.local()):
                tell(f"{path} has commits on {name} that are not pushed. Workers see only the remote, so push them.")
    except WorkspaceError as error:
        tell(str(error))
