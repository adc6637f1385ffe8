"""The branch that work starts from and lands on, and its copy on a remote."""

import time
from dataclasses import dataclass
from functools import cached_property

from kanban.models import Card
from kanban.transaction import check_fence
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import Repository

CARD_BRANCHES = "lane/"
FETCH_SECONDS = 20
_PUSH_SECONDS = 900
_OFFLINE_SECONDS = 60
_offline_until: dict[str, float] = {}


@dataclass
class Base:
    repository: Repository
    branch: str

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @cached_property
    def remote(self) -> str:
        """The one that the branch follows, else `origin`, else the only one. Empty when there is none."""
        remotes = self.repository.git("remote").split()
        followed = self.repository.attempt("config", f"branch.{self.branch}.remote").text if remotes else ""
        only = remotes[0] if len(remotes) == 1 else ""
        return next((name for name in (followed, "origin") if name in remotes), only)

    @property
    def fetched_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"

    def local(self) -> str:
        """A clone has no say of its own."""
        return "" if self.repository.is_clone else self.repository.resolve(self.ref)

    def fetched(self) -> str:
        return self.repository.resolve(self.fetched_ref) if self.remote else ""

    def tip(self) -> str:
        """The local commit, unless the fetched one is ahead of it."""
        local, fetched = self.local(), self.fetched()
        return fetched if fetched and (not local or self.repository.contains(fetched, local)) else local

    def fetch(self) -> None:
        """Being offline is no fault, and costs a burst of cards one wait between them. A clone must be online."""
        if self.repository.is_clone:
            self.repository.fetch()
            if not self.branch.startswith(CARD_BRANCHES):
                # For agents and checks that name it. Git refuses while one of them has it checked out.
                self.repository.attempt("branch", "--force", "--no-track", "--", self.branch, self.fetched_ref)
            return
        if self.branch.startswith(CARD_BRANCHES) or not self.remote:
            return
        with self.repository.lock("fetch"):
            if time.monotonic() < _offline_until.get(self.repository.key, 0):
                return
            words = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--")
            refspec = f"+{self.ref}:{self.fetched_ref}"
            if self.repository.attempt(*words, self.remote, refspec, online=True, timeout=FETCH_SECONDS).status < 0:
                _offline_until[self.repository.key] = time.monotonic() + _OFFLINE_SECONDS

    def push(self, commit: str, branch: str) -> None:
        """Never forced. It runs in the user's checkout, with their `pre-push` hook, which may guard or upload."""
        if not self.remote:
            raise WorkspaceError(f"{self.repository.path} has no remote to push to. Add one named origin.")
        check_fence()
        words = ("push", "--quiet", "--no-follow-tags", "--", self.remote, f"{commit}:refs/heads/{branch}")
        output = self.repository.attempt(*words, online=True, hooks=True, timeout=_PUSH_SECONDS)
        if output.status:
            raise WorkspaceError(
                f"Pushing {branch} to {self.remote} failed: the remote or a hook refused it, or it cannot be reached. "
                f"Mend the cause, and try again.\n\n{output.text[-2000:]}\n{output.complaint}"
            )


def base_of(card: Card, repository: Repository) -> Base:
    """The branch that the card started from, while that exists. Else its board's, else the one checked out."""
    work = card.original
    repository.fetch()
    if work.base_branch and (base := Base(repository, work.base_branch)).tip():
        return base
    if work.base_branch.startswith(CARD_BRANCHES) and work.under:
        return base_of(work.under, repository)  # That card's branch has been freed.
    chosen = card.board.base_branch if repository.shared else ""
    base = Base(repository, chosen or work.base_branch or repository.default_branch())
    if base.branch and base.tip():
        return base
    way = f"name another with `cockpit flow set-board {card.board_id} --base-branch BRANCH`"
    if repository.is_clone:
        lacks = f"has no branch {base.branch}. Push it" if base.branch else "has no default branch. Give it one"
        cause = f"has a remote that {lacks}{f', or {way}' if repository.shared else ''}"
    elif not repository.git("rev-list", "--max-count=1", "--all"):
        cause = "has no commits yet. Make a first commit there"
    elif base.branch:
        cause = f"has no branch {base.branch}. Make it{f', or {way}' if repository.shared else ''}"
    else:
        cause = f"has no branch checked out. Check one out{f', or {way}' if repository.shared else ''}"
    raise WorkspaceError(f"The repository {repository.source} {cause}.", shared=repository.shared)
