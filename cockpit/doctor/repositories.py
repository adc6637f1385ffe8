"""Git, and the repository of each board."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from cockpit.doctor.findings import MAX_OF_A_KIND, Finding, Probe, fault, ok, warning
from kanban.models import Board, Card, Status, WorkspaceKind
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.repository import Repository

if TYPE_CHECKING:
    from kanban.workspaces.clones import Clone


def check() -> Iterator[Finding | Probe]:
    boards = list(Board.objects.exclude(repository=""))
    if git := shutil.which("git"):
        yield ok(f"{git} is installed.")
        yield from map(_look_at, boards)
    else:
        yield (fault if boards else warning)("Git is not on PATH, so no card can have a worktree.", "Install git.")

    queued = Card.objects.filter(status__in=(Status.TODO, Status.READY))
    homeless = queued.filter(workspace_kind=WorkspaceKind.WORKTREE, workspace_path="", board__repository="")
    for slug in homeless.values_list("board", flat=True).distinct()[:MAX_OF_A_KIND]:
        fix = f"Run `cockpit kanban boards set-default-workdir {slug} PATH`."
        yield fault(f"Board {slug} has queued worktree cards, and no repository.", fix)


def _look_at(board: Board) -> Finding | Probe:
    subject = f"The repository of {board.slug}"
    if not settings.COCKPIT_CLUSTER:
        return Probe(subject, partial(_repository, board))
    from kanban.workspaces.clones import Clone

    try:
        return Probe(subject, partial(_remote, board, Clone(Path(board.repository), shared=True)))
    except WorkspaceError as error:
        return _fault_of(board, error)


def _fault_of(board: Board, error: WorkspaceError) -> Finding:
    cause, _, fix = str(error).partition(". ")
    return fault(f"Board {board.slug}: {cause}.", fix)


def _remote(board: Board, clone: "Clone") -> Iterator[Finding]:
    try:
        clone.fetch()
    except WorkspaceError as error:
        yield _fault_of(board, error)
        return
    branch = board.base_branch or clone.default_branch()
    if branch and clone.published(branch):
        yield ok(f"Board {board.slug}: {clone.url} has its base branch, {branch}.")
    else:
        fix = f"Push it, or run `cockpit flow set-board {board.slug} --base-branch BRANCH`."
        yield fault(f"Board {board.slug}: {clone.url} has no base branch {branch}".rstrip() + ".", fix)


def _repository(board: Board) -> Iterator[Finding]:
    path, about = Path(board.repository), f"Board {board.slug}"
    try:
        repository = Repository(path, shared=True)
    except WorkspaceError:
        fix = f"Move it back, or run `cockpit kanban boards set-default-workdir {board.slug} PATH`."
        yield fault(f"{about}: git can open no repository at {path}.", fix)
        return
    base = Base(repository, board.base_branch or repository.current_branch())
    if not (base.branch and base.tip()):
        fix = f"Commit to it, or run `cockpit flow set-board {board.slug} --base-branch BRANCH`."
        yield fault(f"{about}: {path} has no commit on a base branch {base.branch}".rstrip() + ".", fix)
        return
    if (lock := repository.git_folder / "index.lock").exists():
        yield warning(f"{about}: {lock} would stop a merge.", "If no git command is running there, delete that file.")
    checked_out = repository.current_branch() == base.branch
    if checked_out and repository.git("status", "--porcelain", "--untracked-files=no"):
        text = f"{about}: {path} has uncommitted changes, which cards do not see, and which can stop a merge."
        yield warning(text, "Commit or stash them.")
    else:
        yield ok(f"{about}: {path} has its base branch, {base.branch}.")
