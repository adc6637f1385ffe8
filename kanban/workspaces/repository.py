"""A card's repository, and the one way in which we run git on it.

Git runs without hooks, prompts or the server's keys, and marked as a run is, so that no filter or merge driver has
a founder's authority. It has a process session of its own, so a server that is killed does not cut it short.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from django.conf import settings

from kanban.dispatch.environment import base_environment
from kanban.dispatch.processes import MARK_VARIABLE, new_mark
from kanban.folders import home
from kanban.models import Card
from kanban.transaction import release_connection
from kanban.workspaces.base import WorkspaceError
from profiles.secrets import digest

_SETTINGS = (
    *("core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "submodule.recurse=false"),
    *("commit.gpgSign=false", "push.gpgSign=false", "merge.verifySignatures=false", "log.showSignature=false"),
    *("merge.autoStash=false", "rerere.enabled=false", "core.quotePath=false", "color.ui=never"),
)
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
_NO_PROMPTS = {"SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never", "GH_PROMPT_DISABLED": "1"}
_USERS_SETTINGS = re.compile(r"XDG_CONFIG_HOME|GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|(AUTHOR|COMMITTER)_\w+)")
_SIGN_IN = re.compile(r"SSH_AUTH_SOCK|GIT_SS[HL]\w*|(GH|GITHUB)_\w+|(?i:\w+_proxy)|DBUS_\w+|XDG_RUNTIME_DIR")
_OUR_IDENTITY = {"user.name": "Hermes Cockpit", "user.email": "cockpit@localhost"}


@dataclass(frozen=True)
class Output:
    status: int
    raw: bytes
    complaint: str

    @property
    def text(self) -> str:
        return self.raw.decode(errors="replace").removesuffix("\n")


class Repository:
    """Make one for each piece of work: it is not shared between threads."""

    is_clone = False

    def __init__(self, path: Path, *, shared: bool = False) -> None:
        if not shutil.which("git"):
            raise WorkspaceError("git is not on the cockpit's PATH. Install it, and try again.", shared=shared)
        self.path = path
        self.source = path  # The user's checkout, which has the files that git does not carry.
        self.shared = shared  # It is the board's, so every worktree card meets its faults.
        self._held: list[int] = []
        found = self.attempt("rev-parse", "--git-common-dir") if (path / ".git").exists() else None
        if found is None or found.status:
            way = "point the board at it with `cockpit kanban boards set-default-workdir`"
            raise WorkspaceError(
                f"There is no git repository at {path}. If it has moved, move it back, or "
                f"{way if shared else 'edit the workspace of the card'}.\n{found.complaint if found else ''}".strip(),
                shared=shared,
            )
        self.git_folder = (path / found.text).resolve()

    def git(self, *words: str, cwd: Path | None = None) -> str:
        output = self.attempt(*words, cwd=cwd)
        if output.status:
            raise self.fault(words, output)
        return output.text

    def names(self, *words: str, cwd: Path | None = None) -> list[str]:
        """The items that a command with `-z` prints."""
        return [name for name in self.git(*words, cwd=cwd).split("\0") if name]

    def attempt(
        self,
        *words: str,
        cwd: Path | None = None,
        online: bool = False,
        hooks: bool = False,
        lines: Iterable[str] = (),
        timeout: float = 3600,
    ) -> Output:
        chosen = _SETTINGS if hooks else (*_SETTINGS, f"core.hooksPath={os.devnull}")
        argv = ["git", *(word for setting in chosen for word in ("-c", setting)), *words]
        return self.execute(argv, cwd=cwd, online=online, lines=lines, timeout=timeout)

    def execute(
        self,
        argv: list[str],
        *,
        cwd: Path | None = None,
        online: bool = False,
        lines: Iterable[str] = (),
        timeout: float,
    ) -> Output:
        """`lines` are its input. Only a program that goes `online` gets the user's ways of signing in."""
        from git.cmd import Git  # Importing it runs git, which is slow, and most commands do without.

        cwd = cwd or self.path
        if not cwd.is_dir():
            # GitPython would fall back on the server's own folder.
            raise WorkspaceError(f"The folder {cwd} has gone. Put it back, and try again.")
        ours = base_environment() | _QUIET | _NO_PROMPTS
        ours |= {MARK_VARIABLE: str(new_mark()), "GIT_CEILING_DIRECTORIES": str(cwd.parent)}
        # GitPython can only add to the environment, so `env` takes the rest away.
        hidden = [
            f"-u{name}"
            for name in os.environ
            if not (name in ours or _USERS_SETTINGS.fullmatch(name) or (online and _SIGN_IN.fullmatch(name)))
        ]
        given = "".join(f"{line}\n" for line in lines).encode()
        started = Git(cwd).execute(
            ["env", *hidden, *argv],
            istream=subprocess.PIPE,
            as_process=True,
            env=ours,
            start_new_session=True,
            pass_fds=self._held,
        )
        assert started.proc is not None
        with started.proc as process:
            try:
                raw, complaint = process.communicate(given, timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return Output(-signal.SIGKILL, b"", f"It did not end within {timeout:g} seconds.")
        return Output(process.returncode, raw, complaint.replace(b"\0", b"").decode(errors="replace").strip()[-4000:])

    def fault(self, words: tuple[str, ...], output: Output) -> WorkspaceError:
        if lock := re.search(r"Unable to create '(.+\.lock)': File exists", output.complaint):
            return lock_in_the_way(Path(lock[1]))
        verb = next(word for word in words if not word.startswith("-") and "=" not in word)
        said = output.complaint or output.text[-4000:]
        return WorkspaceError(f"`git {verb}` failed for {self.path}. Mend the cause, and try again.\n\n{said}")

    @contextlib.contextmanager
    def lock(self, purpose: str = "git", *, wait: bool = True) -> Iterator[None]:
        """One at a time, across threads and processes. Without `wait` it raises `BlockingIOError`. Not re-entrant.

        Git inherits the lock, so a command that outlives a killed server holds back the next server's.
        """
        folder = home() / "locks"
        folder.mkdir(exist_ok=True)
        with (folder / f"{self.key}.{purpose}").open("w") as file:
            release_connection()
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if purpose == "git":
                self._held.append(file.fileno())
            try:
                yield
            finally:
                self._held = [held for held in self._held if held != file.fileno()]
                fcntl.flock(file, fcntl.LOCK_UN)

    @property
    def key(self) -> str:
        return digest(str(self.git_folder))[:16]

    @cached_property
    def identity(self) -> list[str]:
        """Options that name us as the author, where the user has named nobody."""
        lines = self.attempt("config", "--get-regexp", r"^user\.(name|email)$", ".").text.splitlines()
        known = {line.split()[0] for line in lines}
        return [word for key, value in _OUR_IDENTITY.items() if key not in known for word in ("-c", f"{key}={value}")]

    def resolve(self, name: str, cwd: Path | None = None) -> str:
        """The commit of this name, or nothing."""
        return self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", cwd=cwd).text

    def contains(self, tip: str, commit: str) -> bool:
        return tip == commit or self.attempt("merge-base", "--is-ancestor", commit, tip).status == 0

    def checkouts_of(self, ref: str) -> list[Path]:
        """The folders that have this branch checked out."""
        entries = [entry.splitlines() for entry in self.git("worktree", "list", "--porcelain").split("\n\n")]
        paths = [Path(lines[0].removeprefix("worktree ")) for lines in entries if f"branch {ref}" in lines]
        return [path for path in paths if path.is_dir()]

    def fetch(self) -> None:
        """Brings a clone up to date. The user's own repository is left as it is."""

    def obtain(self, *commits: str) -> None:
        """Fetches those that another machine made. One machine has them all."""

    def default_branch(self) -> str:
        return self.current_branch()

    def current_branch(self, cwd: Path | None = None) -> str:
        return self.attempt("symbolic-ref", "--quiet", "HEAD", cwd=cwd).text.removeprefix("refs/heads/")


def repository_path(card: Card) -> str:
    return (card.reviews or card.original).workspace_path or card.board.repository


def repository_of(card: Card) -> Repository:
    """Raises `WorkspaceError`. Reading needs no lock; anything that changes the repository takes `lock()`."""
    path = repository_path(card)
    if not path:
        raise WorkspaceError(
            f"Board {card.board_id} has no repository to make a worktree of. "
            f"Give it one with `cockpit kanban boards set-default-workdir {card.board_id} PATH`."
        )
    repository = open_repository(Path(path), shared=path == card.board.repository)
    repository.obtain((card.reviews or card.original).commit)
    return repository


def open_repository(path: Path, *, shared: bool = False) -> Repository:
    """The user's repository at this path, or among several machines, this machine's clone of it."""
    if not settings.COCKPIT_CLUSTER:
        return Repository(path, shared=shared)
    from kanban.workspaces.clones import Clone  # It imports this module.

    return Clone(path, shared=shared)


def lock_in_the_way(lock: Path) -> WorkspaceError:
    return WorkspaceError(
        f"Git's lock file {lock} is in the way. If no git command is running there, delete it, and try again."
    )
