"""What a worker does around a run, so that other machines can see it and take the card over."""

import contextlib
import time
from pathlib import Path

from django.conf import settings
from django.db.models import Q

from kanban.errors import RefusalError
from kanban.folders import machine_id
from kanban.models import Attachment, Card, Link, Outcome, Run, Status, WorkspaceKind
from kanban.storage import errands, files, pins, team_folders
from kanban.storage.logs import LogShipper
from kanban.teams.folder import team_folder
from kanban.transaction import write
from kanban.workspaces import worktrees
from kanban.workspaces.base import ElsewhereError, WorkspaceError
from kanban.workspaces.location import shared_location

_SHIP_SECONDS = 0.9
_BRING_SECONDS = 3.0
_ASKING_SECONDS = 10


class Handover:
    def __init__(self, run: Run) -> None:
        self._run = run
        # A chat's turn has no card to pin, and no page shows its log.
        self._logs = LogShipper(run.id) if settings.COCKPIT_CLUSTER and run.card_id else None
        self._ship_at = self._bring_at = 0.0

    def keep_up(self) -> None:
        """Before the agent starts, and often while it or a check is at work."""
        if self._logs is None:
            return
        now = time.monotonic()
        if now >= self._bring_at:
            self._bring_at = now + _BRING_SECONDS
            bring_attachments(self._run.own_card)
        if now >= self._ship_at:
            self._ship_at = now + _SHIP_SECONDS
            self._logs.ship()

    def before_agent(self) -> None:
        self._bring_at = 0
        self.keep_up()
        self._share_team_folder()

    def finish(self) -> None:
        """Before the run is settled, so that whoever sees it end can read all of it."""
        if self._logs is None:
            return
        with contextlib.suppress(OSError):  # What cannot be read now must not keep the run from ending.
            self._logs.ship()
        self._logs.close()
        self._share_team_folder()
        if not self._run.is_planning:
            _pin_or_release(self._run)

    def _share_team_folder(self) -> None:
        if settings.COCKPIT_CLUSTER and self._run.board.crewed:
            team_folders.keep_in_step(self._run.board_id)


def bring_attachments(card: Card) -> None:
    """Those that its run is told of."""
    parents = Link.objects.filter(child=card).values("parent")
    told = Attachment.objects.filter(Q(card__in=[card.id, card.reworks_id or card.id]) | Q(card__in=parents))
    files.bring(each.path for each in told.only("card_id", "key"))


def find_folder(card: Card, path: Path) -> None:
    """For a `dir` card. Raises `ElsewhereError` if its folder is another worker's."""
    here = machine_id()
    owner = card.files_on_id or pins.pin_of_its_folder(card)
    question, is_here = ("has_folder", str(path)), path.is_dir()
    if path.is_relative_to(repos := team_folder(card.board_id) / "repos"):
        # Every machine has that folder, so it is the one with something in it that counts.
        repos.mkdir(parents=True, exist_ok=True)
        question, is_here = ("has_project", card.board_id), team_folders.has_project_here(card.board_id)
    if not (owner or is_here):
        others = [worker for worker in errands.workers() if worker.id != here]
        answers = errands.ask_each(others, *question, patience=_ASKING_SECONDS)
        owner = next((worker.id for worker, has_it in answers.items() if has_it), None)
    if card.files_on_id is None and (owner or path.parent.is_dir()):
        with write():
            pins.pin(card, owner or here)
    if card.files_on and card.files_on.id != here:
        raise ElsewhereError(f"The folder {path} is on the worker {card.files_on.name}, so the card goes there.")


def release_if_empty(card: Card) -> None:
    """A person has put down a scratch card, and may have left nothing in its folder."""
    if card.files_on_id != machine_id() or (card.reviews or card.original).workspace_kind != WorkspaceKind.SCRATCH:
        return
    with write():
        in_use = pins.sharing(card).filter(status__in=(Status.WITH_HUMAN, Status.RUNNING)).exists()
        if not in_use and not any(shared_location(card).glob("*")):
            pins.release(Card.objects.filter(id=card.id))


def let_go_here(card_id: str) -> None:
    """Pushes what is in a pinned worktree, so that another worker can go on from there."""
    from kanban.workspaces import life  # It imports this module.

    try:
        life.snapshot(Card.objects.get(id=card_id))
    except WorkspaceError as error:
        raise RefusalError(str(error)) from None


def _pin_or_release(run: Run) -> None:
    card = Card.objects.get(id=run.card_id or "")
    kind = (card.reviews or card.original).workspace_kind
    if kind == WorkspaceKind.WORKTREE and card.reviews_id:
        only_here = False
    elif card.reviews_id or kind == WorkspaceKind.DIR or run.failure == Outcome.WORKSPACE_FAILED:
        return
    elif kind == WorkspaceKind.SCRATCH:
        only_here = any(shared_location(card).glob("*"))
    else:
        only_here = worktrees.has_unshared_state(card, run)
    if only_here == (card.files_on_id is not None):
        return
    with write():
        # A run that a founder took from a silent worker has no more say.
        if Run.objects.filter(id=run.id, ended_at=None).exists():
            if only_here:
                pins.pin(card, run.machine_id)
            else:
                pins.release(Card.objects.filter(id=card.id))
