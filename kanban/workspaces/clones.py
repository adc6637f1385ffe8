"""Among several machines each works in a clone of its own, and the remote is where branches really are.

That holds on the machine with the user's checkout too: locks are a data folder's, and unpushed commits are private.
"""

import tempfile
from pathlib import Path

from kanban.folders import home
from kanban.transaction import check_fence, release_connection
from kanban.workspaces import remotes
from kanban.workspaces.base import RemoteAwayError, WorkspaceError
from kanban.workspaces.repository import Output, Repository
from profiles.secrets import digest

REMOTE = "origin"
_ANSWER_SECONDS = 20
_TRANSFER_SECONDS = 900
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
# Without these, a remote that has stopped answering would be waited for as long as a large transfer.
_STALLED = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=30")


class Clone(Repository):
    is_clone = True

    def __init__(self, source: Path, *, shared: bool = False, url: str = "") -> None:
        """With a `url`, it is only good for checking that address."""
        self.url = url or remotes.require_url(source, shared=shared)
        path = clones_root() / digest(str(source))[:16]
        if not (path / ".git").exists():
            _make(path)
        super().__init__(path, shared=shared)
        self.source = source
        self._fresh = False
        if not url:
            self._follow_url()

    def check_reachable(self) -> None:
        output = self.attempt("ls-remote", "--", self.url, "HEAD", online=True, timeout=_ANSWER_SECONDS)
        if output.status:
            raise self._away(output)

    def fetch(self) -> None:
        """Every branch, once for a piece of work and again after a push. Raises `RemoteAwayError`."""
        if not self._fresh and (output := self._online(*_FETCH, "--prune", REMOTE)).status:
            raise self._away(output)
        self._fresh = True

    def obtain(self, *commits: str) -> None:
        if missing := [commit for commit in commits if commit and not self.resolve(commit)]:
            self.fetch()
        for commit in missing:
            if not self.resolve(commit):
                # Its branch has gone, as after a squash, but a forge still has it.
                self._online(*_FETCH, "--", REMOTE, commit)

    def default_branch(self) -> str:
        head = ("symbolic-ref", "--quiet", f"refs/remotes/{REMOTE}/HEAD")
        if not self.resolve(head[-1]):
            self._online("remote", "set-head", REMOTE, "--auto")
        return self.attempt(*head).text.removeprefix(f"refs/remotes/{REMOTE}/")

    def published(self, branch: str) -> str:
        """The branch's commit on the remote, as last fetched."""
        return self.resolve(f"refs/remotes/{REMOTE}/{branch}")

    def publish(self, commit: str, branch: str, *, replacing: str | None = None) -> bool:
        """False if the branch has moved on. It is only rewritten, or with no commit deleted, while at `replacing`."""
        ref = f"refs/heads/{branch}"
        lease = [] if replacing is None else [f"--force-with-lease={ref}:{replacing}"]
        before = self.published(branch) if replacing is None else replacing
        check_fence()
        # Git LFS uploads from a hook, and hooks are off.
        has_large_files = commit and (self.git_folder / "lfs" / "objects").is_dir()
        if has_large_files and (output := self._online("lfs", "push", REMOTE, commit)).status:
            raise self._away(output)
        output = self._online("push", "--porcelain", "--no-follow-tags", *lease, "--", REMOTE, f"{commit}:{ref}")
        self._fresh = False
        if output.status == 0:
            return True
        refusal = next((line for line in output.text.splitlines() if line.startswith("!")), "")
        if not refusal or "[remote failure]" in refusal:
            raise self._away(output)
        self.fetch()
        if "[rejected]" in refusal or self.published(branch) != before:
            return False
        raise WorkspaceError(
            f"The remote {self.url} refused the branch {branch}. Every worker must be allowed to push it. "
            f"Mend that, and try again.\n\n{refusal}\n{output.complaint}"
        )

    def _online(self, *words: str) -> Output:
        release_connection()
        with self.lock("fetch"):  # A push writes the refs of the remote's branches too.
            return self.attempt(*_STALLED, *words, online=True, timeout=_TRANSFER_SECONDS)

    def _away(self, output: Output) -> RemoteAwayError:
        return RemoteAwayError(
            f"The remote {self.url} cannot be reached, or does not let this machine in. No work is lost. "
            f"Mend that, and try again.\n\n{output.complaint}",
            shared=self.shared,
        )

    def _follow_url(self) -> None:
        note = self.git_folder / "cockpit-remote"
        if not note.exists() or note.read_text(encoding="utf-8") != self.url:
            with self.lock("config"):
                self.git("config", "--", f"remote.{REMOTE}.url", self.url)
                self.git("config", f"remote.{REMOTE}.fetch", f"+refs/heads/*:refs/remotes/{REMOTE}/*")
                note.write_text(self.url, encoding="utf-8")


def clones_root() -> Path:
    return home() / "clones"


def repack_clones() -> None:
    """No other git command of ours does, so they would grow slow. It does nothing until git thinks it is time."""
    for path in clones_root().glob("[0-9a-f]*"):
        clone = Repository(path)
        with clone.lock(), clone.lock("fetch"):
            clone.attempt("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")


def _make(path: Path) -> None:
    """Empty, and with no branch checked out, so that fetching is the only step that needs the network."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".new-") as drafts:
        draft = Path(drafts, "clone")
        for folder in ("objects", "refs"):
            (draft / ".git" / folder).mkdir(parents=True)
        (draft / ".git" / "HEAD").write_text("ref: refs/heads/cockpit/none\n")
        Repository(draft).git("init", "--quiet")
        try:
            draft.rename(path)
        except OSError:
            if not (path / ".git").exists():  # Otherwise another thread was first.
                raise
