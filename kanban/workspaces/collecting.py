"""Finding what in the data folder is no longer needed. Only what a card or a run accounts for is ever deleted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from kanban.folders import machine_id, runs_root, workspaces_root
from kanban.models import Board, Card, Lane, Machine, Run, Status, StoredFile, WorkspaceKind
from kanban.models.card import FINISHED, UNFINISHED, in_words
from kanban.models.imported import IMPORTED_MACHINE
from kanban.storage import errands, pins
from kanban.storage.places import as_seen_from
from kanban.transaction import write
from kanban.workspaces import freeing
from kanban.workspaces.base import RemoteAwayError
from kanban.workspaces.location import location, within
from kanban.workspaces.removal import remove_tree

LOG_DAYS = 30
_BATCH = 500
_COLLECTING_SECONDS = 120


@dataclass(frozen=True)
class Finding:
    path: Path
    card_id: str | None
    kept_because: str = ""


def is_in_use(card: Card) -> bool:
    users = [card.id, *card.follow_ups.values_list("id", flat=True), *card.review_cards.values_list("id", flat=True)]
    return Run.objects.filter(card__in=users, ended_at=None).exists()


def collect_workspaces(board: Board | None, *, dry_run: bool, only_pinned: bool = False) -> Iterator[Finding]:
    """This machine's folders, and the branches that have none here. Only one machine need look at the unpinned."""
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
    ours = Q(files_on=machine_id()) | (Q() if only_pinned else Q(files_on=None))
    for card in with_branch.filter(ours).select_related("board"):
        if location(card) not in seen:
            yield Finding(location(card), card.id, _collect(card, location(card), dry_run=dry_run))


def drop_work(card: Card, *, dry_run: bool) -> Iterator[Finding]:
    """That of an archived card, and of the `h` cards under it."""
    for each in [card, *card.descendants.filter(lane=Lane.HANDED_OUT, status=Status.ARCHIVED)]:
        if each.branch:
            reason = errands.ask(each.files_on, "drop", each.id, dry_run)
            yield Finding(as_seen_from(each, location(each)), each.id, reason)


def drop_here(card_id: str, dry_run: bool) -> str:
    card = Card.objects.get(id=card_id)
    return _collect(card, location(card), drop=True, dry_run=dry_run)


def collect_on_workers(board: Board | None, days: int, *, dry_run: bool) -> Iterator[Finding]:
    """A worker's paths start with its name. One that has files and does not answer is named too."""
    others = [worker for worker in errands.workers() if worker.id != machine_id()]
    answers = errands.ask_each(others, "collect", board and board.slug, days, dry_run, patience=_COLLECTING_SECONDS)
    for worker, found in answers.items():
        yield from (Finding(Path(f"{worker.name}:{path}"), card_id, reason) for path, card_id, reason in found)
    pinned = (board.cards if board else Card.objects).filter(status=Status.ARCHIVED, files_on__isnull=False)
    for worker in Machine.objects.filter(id__in=pinned.values("files_on")).exclude(id=machine_id()):
        if worker not in answers:
            yield Finding(Path(f"{worker.name}:{worker.data_folder}"), None, "That worker does not answer.")


def collect_here(slug: str | None, days: int, dry_run: bool) -> list[tuple[str, str | None, str]]:
    board = Board.objects.get(slug=slug) if slug else None
    expire_run_folders(days, board, dry_run=dry_run)
    found = collect_workspaces(board, dry_run=dry_run, only_pinned=True)
    return [(str(each.path), each.card_id, each.kept_because) for each in found]


def free_copies() -> None:
    """This worker's checkouts of archived cards, where it was another machine that freed the rest."""
    for kind in ("worktree", "review"):
        names = [path.name for path in (workspaces_root() / kind).glob("t_*")]
        for card in Card.objects.filter(id__in=names, status=Status.ARCHIVED, branch=""):
            _collect(card, workspaces_root() / kind / card.id)


def free(card: Card, *, drop: bool) -> None:
    """What can go as soon as a card is archived. A scratch folder holds deliverables, so it waits for `gc`."""
    for each in [card, *card.review_cards.all()]:
        path = location(each)
        if each.branch or (each.reviews and each.reviews.workspace_kind == WorkspaceKind.WORKTREE):
            _collect(each, path, drop=drop, raises_if_away=True)


def expire_run_folders(days: int = LOG_DAYS, board: Board | None = None, *, dry_run: bool = False) -> int:
    """Returns how many went. The runs themselves stay in the database."""
    folders = {int(path.name): path for path in runs_root().glob("*") if _is_run_folder(path)}
    old = (board.runs if board else Run.objects).filter(ended_at__lt=timezone.now() - timedelta(days=days))
    old = old.exclude(machine=IMPORTED_MACHINE)  # They were old when they came, and were brought to be kept.
    ids, gone = sorted(folders), set[int]()
    for start in range(0, len(ids), _BATCH):
        for run_id in list(old.filter(id__in=ids[start : start + _BATCH]).values_list("id", flat=True)):
            gone.add(run_id)
            if not dry_run:
                remove_tree(folders[run_id])
    if settings.COCKPIT_CLUSTER:
        stored = set(old.filter(stored_logs__isnull=False).values_list("id", flat=True))
        for run_id in () if dry_run else stored:
            StoredFile.objects.filter(run=run_id).delete()
        gone |= stored
    return len(gone)


def _is_run_folder(path: Path) -> bool:
    return path.name.isdecimal() and path.name == str(int(path.name)) and not path.is_symlink()


def _collect(card: Card, path: Path, *, drop: bool = False, dry_run: bool = False, raises_if_away: bool = False) -> str:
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
                if card.files_on_id == machine_id() and card.workspace_kind == WorkspaceKind.SCRATCH:
                    with write(quietly=True):
                        pins.release(Card.objects.filter(id=card.id))
            return ""

        if path == location(card) and settings.COCKPIT_CLUSTER and kind == "worktree" and not card.branch:
            if not dry_run:
                freeing.free_copy(card)
            return ""
        if path != location(card) or not (card.branch or card.reviews_id):
            return "No card accounts for it."
        if kind == "worktree":
            return freeing.free_worktree(card, drop=drop, dry_run=dry_run)
        if not dry_run:
            freeing.free_checkout(card)
    except RemoteAwayError as error:
        if raises_if_away:
            raise
        return str(error)
    except OSError as error:
        return f"It cannot be deleted: {error}."
    return ""


def _user_of(card: Card, path: Path) -> str:
    """A card that works in the folder, or that is yet to read what a scratch parent left in it."""
    users = Card.objects.filter(within(path.resolve()), status__in=[*UNFINISHED, Status.DONE])
    waiting = Card.objects.filter(parent_links__parent=card, status__in=UNFINISHED)
    user = users.first() or (waiting.first() if path.parent.name == "scratch" else None)
    return user.id if user else ""
