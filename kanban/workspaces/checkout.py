"""One linked worktree of ours: making it, mending it and removing it. The caller holds the repository's lock.

What we know about a checkout is noted in git's own folder for it, so the notes go when it goes.
"""

import contextlib
import shutil
import time
from pathlib import Path

from kanban.workspaces.removal import remove_tree, throw_away
from kanban.workspaces.repository import Repository

_WHOLE = "cockpit-whole"
_STALE_SECONDS = 2.0


class Checkout:
    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path.parent.resolve() / path.name

    def git(self, *words: str) -> str:
        return self.repository.git(*words, cwd=self.path)

    def names(self, *words: str) -> list[str]:
        return self.repository.names(*words, cwd=self.path)

    def head(self) -> str:
        return self.repository.resolve("HEAD", self.path)

    def note(self, name: str) -> Path:
        """A file in git's folder for this checkout."""
        record = self._record()
        assert record is not None
        return record / name

    @property
    def has_files(self) -> bool:
        return not self.path.is_symlink() and self.path.is_dir() and any(self.path.iterdir())

    @property
    def holds_work(self) -> bool:
        """It has files, and is not one that a crash left half made or half removed."""
        record = self._record()
        return self.has_files and (record is None or (record / _WHOLE).exists())

    def ensure(self, commit: str, branch: str = "") -> bool:
        """True if it is new, and then with no branch it is detached. Files that were worked on are never replaced."""
        if not self.holds_work:
            self.remove()
            self._add(self.path, commit, branch)
            self.git("reset", "--quiet", "--hard")
            self.note(_WHOLE).touch()
            return True
        record = self._record() or self._register_again(commit, branch)
        self._link_to(record)
        clear_stale_locks(*record.glob("*.lock"))
        if self.repository.attempt("rev-parse", "--git-dir", cwd=self.path).status:
            remove_tree(record)
            self._link_to(self._register_again(commit, branch))
        return False

    def remove(self) -> None:
        """Only this checkout: `git worktree prune` would also forget the user's that are on an absent disk."""
        record = self._record()
        if record:
            (record / _WHOLE).unlink(missing_ok=True)
        throw_away(self.path)
        if record:
            remove_tree(record)

    def copy_in(self, names: list[str]) -> None:
        """Files that git does not carry, such as `.env`. One that is there already is left as it is."""
        for name in names:
            source, target = self.repository.source / name, self.path / name
            inside = target.parent.resolve().is_relative_to(self.path)
            if not source.exists() or not inside or target.exists() or target.is_symlink():
                continue
            self._ignore(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path.with_name(f"{self.path.name}.copying")
            remove_tree(draft)
            if source.is_dir():
                shutil.copytree(source, draft, symlinks=True)
            else:
                shutil.copy2(source, draft)
            draft.rename(target)

    def _ignore(self, name: str) -> None:
        if self.repository.attempt("check-ignore", "--quiet", "--", name, cwd=self.path).status == 0:
            return
        exclude = self.repository.git_folder / "info" / "exclude"
        exclude.parent.mkdir(exist_ok=True)
        pattern = "/" + "".join(f"\\{letter}" if letter in "\\*?[ " else letter for letter in Path(name).as_posix())
        if not exclude.exists() or pattern.encode() not in exclude.read_bytes().splitlines():
            with exclude.open("a", encoding="utf-8") as file:
                file.write(f"\n# Copied into worktrees by Hermes Cockpit.\n{pattern}\n")

    def _record(self) -> Path | None:
        records = self.repository.git_folder / "worktrees"
        for pointer in records.glob(f"{self.path.name}*/gitdir"):
            with contextlib.suppress(FileNotFoundError):
                if (pointer.parent / pointer.read_text().strip()).parent.resolve() == self.path:
                    return pointer.parent
        return None

    def _add(self, path: Path, commit: str, branch: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        start = ("--", str(path), branch) if branch else ("--detach", "--", str(path), commit)
        self.repository.git("worktree", "add", "--quiet", "--force", "--no-checkout", *start)

    def _register_again(self, commit: str, branch: str) -> Path:
        """Git has forgotten this folder, so an empty checkout is made beside it and gives up its place."""
        spare = Checkout(self.repository, self.path.with_name(f"{self.path.name}.spare"))
        spare.remove()
        self._add(spare.path, commit, branch)
        spare.git("read-tree", "HEAD")
        record = spare.note(_WHOLE).parent
        (record / _WHOLE).touch()
        (record / "gitdir").write_text(f"{self.path / '.git'}\n")
        remove_tree(spare.path)
        return record

    def _link_to(self, record: Path) -> None:
        """The repository may have moved, or an agent may have replaced `.git`."""
        link, text = self.path / ".git", f"gitdir: {record}\n".encode()
        if not link.is_file() or link.read_bytes() != text:
            remove_tree(link)
            link.write_bytes(text)


def clear_stale_locks(*locks: Path) -> None:
    """For locks on what only we and a run that has ended use. A fresh one gets a moment, in case a person has it."""
    for lock in locks:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            time.sleep(min(_STALE_SECONDS, max(0, lock.stat().st_mtime + _STALE_SECONDS - time.time())))
            lock.unlink()
