"""Finding what in the data folder is no longer needed. Only what a card or a run accounts for is ever deleted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.db.models import Q
from django.utils import timezone

from kanban.folders import runs_root, workspaces_root
from kanban.models import Board, Card, Lane, Run, Status, WorkspaceKind
from kanban.models.card import FINISHED, UNFINISHED, in_words
from kanban.models.imported import IMPORTED_MACHINE
from kanban.workspaces.location import location
from kanban.workspaces.removal import remove_tree

LOG_DAYS = 30
_BATCH = 500


@dataclass(frozen=True)
class Finding:
    path: Path
    card_id: str | None
    kept_because: str = ""


def is_in_use(card: Card) -> bool:
    users = [card.id, *card.follow_ups.values_list("id", flat=True), *card.review_cards.values_list("id", flat=True)]
    return Run.objects.filter(card__in=users, ended_at=None).exists()


def collect_workspaces(board: Board | None, *, dry_run: bool) -> Iterator[Finding]:
    seen = set()
    for kind in ("scratch", "worktree", "review"):
        folder = workspaces_root() / kind
        if folder.is_symlink():
            yield Finding(folder, None, "It is a link.")
            continue
        for path in sorted(folder.glob("*")):
            card = Card.objects.select_related("board").filter(id=path.name).first() if path.name.isascii() else None
            if card and (board is None or card.board == board):
                seen.add(path)
                yield Finding(path, card.id, _collect(card, path, dry_run=dry_run))
            elif board is None:
                yield Finding(path, None, "No card accounts for it.")
    with_branch = (board.cards if board else Card.objects).filter(status=Status.ARCHIVED).exclude(branch="")
    for card in with_branch.select_related("board"):
        if location(card) not in seen:
            yield Finding(location(card), card.id, _collect(card, location(card), dry_run=dry_run))


def drop_work(card: Card, *, dry_run: bool) -> Iterator[Finding]:
    """That of an archived card, and of the `h` cards under it."""
    for each in [card, *card.descendants.filter(lane=Lane.HANDED_OUT, status=Status.ARCHIVED)]:
        if each.branch:
            yield Finding(location(each), each.id, _collect(each, location(each), drop=True, dry_run=dry_run))


def free(card: Card, *, drop: bool) -> None:
    """What can go as soon as a card is archived. A scratch folder holds deliverables, so it waits for `gc`."""
    for each in [card, *card.review_cards.all()]:
        path = location(each)
        if each.branch or (each.reviews and each.reviews.workspace_kind == WorkspaceKind.WORKTREE):
            _collect(each, path, drop=drop)


def expire_run_folders(days: int = LOG_DAYS, board: Board | None = None, *, dry_run: bool = False) -> int:
    """Returns how many went. The runs themselves stay in the database."""
    folders = {int(path.name): path for path in runs_root().glob("*") if _is_run_folder(path)}
    old = (board.runs if board else Run.objects).filter(ended_at__lt=timezone.now() - timedelta(days=days))
    old = old.exclude(machine=IMPORTED_MACHINE)  # They were old when they came, and were brought to be kept.
    ids, count = sorted(folders), 0
    for start in range(0, len(ids), _BATCH):
        for run_id in list(old.filter(id__in=ids[start : start + _BATCH]).values_list("id", flat=True)):
            count += 1
            if not dry_run:
                remove_tree(folders[run_id])
    return count


def _is_run_folder(path: Path) -> bool:
    return path.name.isdecimal() and path.name == str(int(path.name)) and not path.is_symlink()


def _collect(card: Card, path: Path, *, drop: bool = False, dry_run: bool = False) -> str:
    kind = path.parent.name
    if path.is_symlink() or path.parent.is_symlink():
        return "It is a link."
    if card.status not in (FINISHED if kind == "review" else {Status.ARCHIVED}):
        return f"Its card is {in_words(card.status)}."
    if is_in_use(card):
        return "A run is still using it."
    if user := _user_of(card, path):
        return f"{user} may still need it."
    try:
        if kind == "scratch":
            if not dry_run:
                remove_tree(path)
            return ""

        from kanban.workspaces import freeing  # GitPython is slow to import.

        if path != location(card) or not (card.branch or card.reviews_id):
            return "No card accounts for it."
        if kind == "worktree":
            return freeing.free_worktree(card, drop=drop, dry_run=dry_run)
        if not dry_run:
            freeing.free_review_checkout(card)
    except OSError as error:
        return f"It cannot be deleted: {error}."
    return ""


def _user_of(card: Card, path: Path) -> str:
    """A card that works in the folder, or that is yet to read what a scratch parent left in it."""
    inside = Q(workspace_path=str(path.resolve())) | Q(workspace_path__startswith=f"{path.resolve()}/")
    users = Card.objects.filter(inside, status__in=[*UNFINISHED, Status.DONE])
    waiting = Card.objects.filter(parent_links__parent=card, status__in=UNFINISHED)
    user = users.first() or (waiting.first() if path.parent.name == "scratch" else None)
    return user.id if user else ""
