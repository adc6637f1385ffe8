"""Moving the base branch, and with it the user's checkout. The caller holds the repository's lock."""

from pathlib import Path

from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.clones import Clone
from kanban.workspaces.repository import lock_in_the_way

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def check_movable(base: Base) -> Path | None:
    """The checkout that has the base branch, if one has. Raises `WorkspaceError` unless it is clean."""
    repository = base.repository
    locks = [repository.git_folder / f"{base.ref}.lock"]
    # During a rebase git shows the checkout as detached, but moves the branch when it ends.
    rebases = [*repository.git_folder.glob("rebase-*/head-name")]
    rebases += repository.git_folder.glob("worktrees/*/rebase-*/head-name")
    if any(name.read_text(errors="replace").strip() == base.ref for name in rebases):
        raise WorkspaceError(f"{base.branch} is being rebased. Finish or abort that, and merge again.")
    if checkout := _checkout_of(base):
        own = Path(repository.git("rev-parse", "--absolute-git-dir", cwd=checkout))
        locks += [own / "index.lock", own / "HEAD.lock"]
        changed = repository.git("status", "--porcelain", "--untracked-files=no", "--ignore-submodules", cwd=checkout)
        if changed or any((own / name).exists() for name in _UNDER_WAY):
            raise WorkspaceError(
                f"{checkout} has {base.branch} checked out, with uncommitted changes or a merge under way. "
                f"Commit or stash them, or switch to another branch, and merge again.\n\n{changed[:2000]}".strip()
            )
    if lock := next((lock for lock in locks if lock.exists()), None):
        raise lock_in_the_way(lock)
    return checkout


def advance(base: Base, old: str, new: str) -> bool:
    """False, with nothing changed, if the branch is no longer at `old`. A clone moves the remote's branch."""
    if isinstance(base.repository, Clone):
        return base.repository.publish(new, base.branch)
    checkout = check_movable(base)
    if base.local() != old:
        return False
    words: tuple[str, ...]
    if checkout:
        # One process, which refuses to overwrite any file of the user's and ends by itself if we are killed.
        words = ("merge", "--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", new)
    else:
        words = ("update-ref", "-m", "merge: Hermes Cockpit", base.ref, new, old)
    output = base.repository.attempt(*words, cwd=checkout)
    if output.status == 0:
        return True
    undo_half_advance(base, new)
    if base.local() != old:
        return False
    raise base.repository.fault(words, output)


def undo_half_advance(base: Base, new: str) -> None:
    """Git writes the files before the branch. If it got no further, they are put back, keeping any later edit."""
    repository, checkout = base.repository, _checkout_of(base)
    if checkout and repository.attempt("diff-index", "--cached", "--quiet", new, cwd=checkout).status == 0:
        repository.attempt("update-index", "-q", "--refresh", cwd=checkout)
        repository.attempt("read-tree", "-m", "-u", new, "HEAD", cwd=checkout)


def _checkout_of(base: Base) -> Path | None:
    return None if base.repository.is_clone else next(iter(base.repository.checkouts_of(base.ref)), None)
