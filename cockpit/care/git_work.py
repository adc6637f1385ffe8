"""What cards have in the users' repositories: a bundle of their branches for each repository.

A worktree's files are copied like any others, less what git ignores. A restore never moves a branch that exists.
"""

import contextlib
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from django.db.models import Q
from django.utils import timezone
from pydantic import BaseModel

from cockpit.care.contents import AUTOMATIC, stamp
from kanban.folders import home, machine_id, workspaces_root
from kanban.models import Card, Run, WorkspaceKind
from kanban.transaction import write
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.checkout import Checkout
from kanban.workspaces.repository import Repository


class Branch(BaseModel):
    card: str
    name: str
    commit: str


class Branches(BaseModel):
    repository: str
    branches: list[Branch]


def save_branches(into: Path, tell: Callable[[str], None]) -> set[Path]:
    """Returns what need not be copied from the worktrees."""
    cards = Card.objects.exclude(branch="").filter(workspace_kind=WorkspaceKind.WORKTREE, reworks=None, reviews=None)
    owners, bases = defaultdict[str, dict[str, str]](dict), defaultdict[str, set[str]](set)
    for card, branch, base, own, boards in cards.values_list(
        "id", "branch", "base_branch", "workspace_path", "board__repository"
    ):
        owners[own or boards][branch] = card
        bases[own or boards].add(base)
    left_out: set[Path] = set()
    for number, (path, owned) in enumerate(owners.items()):
        folders = [folder for card in owned.values() if (folder := _folder_of(card)).is_dir()]
        left_out.update(folder / ".git" for folder in folders)
        try:
            repository = Repository(Path(path))
            saved = _bundle(repository, owned, bases[path], into / f"{number}.bundle")
            (into / f"{number}.json").write_text(Branches(repository=path, branches=saved).model_dump_json())
            left_out.update(ignored for folder in folders for ignored in _ignored_in(repository, folder))
        except WorkspaceError as error:
            tell(f"The backup has the files of the worktrees of {path}, but not their commits. {error}")
    return left_out


def needless_on_a_worker() -> set[Path]:
    """Among several machines a worktree has more than the remote only while it is pinned or worked in."""
    live = Run.objects.filter(machine=machine_id(), ended_at=None).values("card")
    cards = Card.objects.filter(Q(files_on=machine_id()) | Q(id__in=live)).values_list("id", "reworks")
    wanted, left_out = {original or card for card, original in cards}, set[Path]()
    for folder in (workspaces_root() / WorkspaceKind.WORKTREE).glob("*"):
        left_out.add(folder / ".git" if folder.name in wanted else folder)
        if folder.name in wanted:
            with contextlib.suppress(WorkspaceError):
                left_out.update(_ignored_in(Repository(folder), folder))
    return left_out


def restore_branches(saved: Path, tell: Callable[[str], None]) -> None:
    for listing in sorted(saved.glob("*.json")):
        listed, bundle = Branches.model_validate_json(listing.read_bytes()), listing.with_suffix(".bundle")
        try:
            repository = Repository(Path(listed.repository))
            with repository.lock():
                if bundle.exists():
                    repository.git("bundle", "unbundle", str(bundle))
                for branch in listed.branches:
                    _restore_branch(repository, branch, tell)
        except WorkspaceError as error:
            tell(f"The cards' branches were not restored to {listed.repository}. {error}")
            if bundle.exists():
                (home() / AUTOMATIC).mkdir(mode=0o700, exist_ok=True)
                kept = shutil.move(bundle, home() / AUTOMATIC / f"branches-{stamp()}-{bundle.name}")
                tell(f"To get them, run this in a clone: git fetch '{kept}' 'refs/heads/*:refs/heads/*'")


def _bundle(repository: Repository, owned: dict[str, str], bases: set[str], file: Path) -> list[Branch]:
    """It leaves out only what a fresh clone would have."""
    with repository.lock():
        tips = _by_ref(repository.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads"))
        refs = [ref for name in owned if (ref := f"refs/heads/{name}") in tips]
        span = [*refs, "--not", *(f"--remotes=*/{base}" for base in bases if base)]
        if refs and repository.git("rev-list", "--max-count=1", *span):
            repository.git("bundle", "create", "--quiet", str(file), *span)
            # A live agent may have moved its branch since the first look.
            tips |= _by_ref(repository.git("bundle", "list-heads", str(file)))
    names = {ref: ref.removeprefix("refs/heads/") for ref in refs}
    return [Branch(card=owned[name], name=name, commit=tips[ref]) for ref, name in names.items()]


def _by_ref(listing: str) -> dict[str, str]:
    return {ref: commit for commit, ref in map(str.split, listing.splitlines())}


def _ignored_in(repository: Repository, folder: Path) -> list[Path]:
    """Nothing, if git cannot read the worktree: then all of it is copied."""
    if folder.is_symlink() or not folder.is_dir():
        return []
    words = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [folder / os.fsdecode(name) for name in repository.attempt(*words, cwd=folder).raw.split(b"\0") if name]


def _restore_branch(repository: Repository, branch: Branch, tell: Callable[[str], None]) -> None:
    card = Card.objects.filter(id=branch.card)
    if not card.exists():  # It was made after the database had been copied.
        return
    checkout, name = Checkout(repository, _folder_of(branch.card)), branch.name
    if has_files := checkout.has_files:
        # Git's record of the worktree that was here belongs to the files that were set aside.
        spare = checkout.path.rename(checkout.path.with_name(f"{branch.card}.restored"))
        checkout.remove()
        spare.rename(checkout.path)
    tip = repository.resolve(f"refs/heads/{name}")
    if tip and (_is_used_elsewhere(repository, branch) or tip != branch.commit):
        name = _unused_name(repository, branch.card)
        tell(f"{branch.name} has moved on or is in use, and stays as it is. {branch.card} goes on with {name}.")
    repository.git("update-ref", f"refs/heads/{name}", branch.commit)
    with write():
        card.update(branch=name)
    if has_files:
        checkout.ensure(f"refs/heads/{name}", name)


def _is_used_elsewhere(repository: Repository, branch: Branch) -> bool:
    """By the cockpit that was backed up, say. Its worktree is forgotten if its folder has gone."""
    for block in repository.git("worktree", "list", "--porcelain").split("\n\n"):
        lines = block.splitlines()
        if f"branch refs/heads/{branch.name}" in lines:
            path = Path(lines[0].removeprefix("worktree "))
            if path.exists() or path.name != branch.card:
                return True
            Checkout(repository, path).remove()
    return False


def _unused_name(repository: Repository, card: str) -> str:
    moment = timezone.now()
    while repository.resolve(f"refs/heads/{(name := f'lane/{card}/{moment:%Y%m%d%H%M%S}')}"):
        moment += timedelta(seconds=1)
    return name


def _folder_of(card: str) -> Path:
    return workspaces_root() / WorkspaceKind.WORKTREE / card
