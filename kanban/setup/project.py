"""The user's repository, which set-up only reads."""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path

from kanban.errors import RefusalError
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import Repository

_LOCAL_SETTINGS = re.compile(r"\.env(\..+)?|.+\.env|\.dev\.vars|\.npmrc|local_settings\.py")
_NOT_FOR_AGENTS = re.compile(r"prod|live|staging|\.(bak|backup|old|orig|swp)$")
_MAX_PROPOSED_FILES = 20


class Project:
    def __init__(self, folder: Path, branch: str = "") -> None:
        """`folder` is anywhere in the repository. With no `branch`, the usual base branch is found."""
        self.root = top_of(folder)
        try:
            self.repository = Repository(self.root)
        except WorkspaceError as error:
            complaint = str(error).partition("\n")[2]
            raise RefusalError(f"Git cannot work in {self.root}. Mend that, and try again.\n{complaint}") from None
        self.branch = self._base_branch(branch)

    def git(self, *words: str, cwd: Path | None = None) -> str:
        try:
            return self.repository.git(*words, cwd=cwd)
        except WorkspaceError as error:
            raise RefusalError(str(error)) from None

    @cached_property
    def files(self) -> frozenset[str]:
        """At the top of the base branch. A worktree gets what is committed, so nothing else counts."""
        return frozenset(self.git("ls-tree", "-z", "--name-only", f"refs/heads/{self.branch}").split("\0"))

    def text(self, name: str) -> str:
        if name not in self.files:
            return ""
        content = self.repository.attempt("cat-file", "blob", f"refs/heads/{self.branch}:{name}").raw
        return content.decode("utf-8-sig", errors="replace")

    def ignores(self, path: str) -> bool:
        return self.repository.attempt("check-ignore", "--quiet", "--", path).status == 0

    def local_settings(self) -> list[str]:
        """Ignored files, such as .env, that the project probably needs. Those of a live system are left out."""
        listed = self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").split("\0")
        wanted = [path for path in listed if path.isprintable() and _LOCAL_SETTINGS.fullmatch(Path(path).name)]
        safe = [path for path in wanted if not _NOT_FOR_AGENTS.search(Path(path).name)]
        return [path for path in safe if (self.root / path).is_file()][:_MAX_PROPOSED_FILES]

    @property
    def has_uncommitted_changes(self) -> bool:
        return bool(self.git("status", "--porcelain", "--untracked-files=no"))

    def _base_branch(self, wanted: str) -> str:
        branches = self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
        if not branches:
            raise RefusalError(
                f"{self.root} has no commit on any branch, so work has nothing to start from. Commit your files first."
            )
        published = self.repository.attempt("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").text
        usual = (published.removeprefix("refs/remotes/origin/"), "main", "master", self.repository.current_branch())
        chosen = wanted or next((name for name in usual if name in branches), "")
        if chosen not in branches:
            cause = f"has no branch {chosen[:70]!r}" if chosen else "has no obvious base branch"
            raise RefusalError(f"{self.root} {cause}. Give --base-branch, one of: {', '.join(branches[:12])}.")
        return chosen


def top_of(folder: Path) -> Path:
    """Of the repository that holds this folder."""
    if not shutil.which("git"):
        raise RefusalError("git is not on PATH. Install it, and try again.")
    if not os.path.isdir(folder):  # noqa: PTH112 (`Path.is_dir` raises on a name that is too long)
        raise RefusalError(
            f"There is no folder {str(folder)[:300]}. Give the path of a git repository on this machine."
        )
    folder = folder.resolve()
    if top := next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None):
        return top
    raise RefusalError(
        f"{folder} is not in a git repository. Give the path of one, or run `git init` there and commit your files."
    )
