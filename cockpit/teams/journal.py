"""What makes an install whole or nothing outside the database.

Each step is noted before it is taken. The install's transaction comes last, and stores the journal's stamp. `settle`
then finishes the steps if the stamp is there, and undoes them if it is not. After a kill, the next team command or
server does that.
"""

import base64
import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cockpit.hermes_setup import chat_tokens
from cockpit.hermes_setup.connecting import connect_folder, disconnect_folder
from cockpit.hermes_setup.files import read_connections, replace_file
from kanban.errors import NotFoundError
from kanban.folders import home
from kanban.models import Team
from kanban.workspaces.removal import remove_tree
from profiles.secrets import digest

_JOURNAL = ".team-install-unfinished"
# In a Hermes profile that the install made, so that undoing can never take one that someone else made.
_MARK = ".cockpit-unfinished"


class Journal:
    def __init__(self, lock: int) -> None:
        self.lock = lock  # A child that holds it keeps a later `settle` waiting, should this process be killed.
        self.stamp = secrets.token_hex(8)

    def make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self.make_folder(folder.parent)
            self._note("folder", folder)
            folder.mkdir(0o700)

    def write(self, file: Path, content: bytes | None, *, executable: bool = False) -> None:
        """None deletes it."""
        before = content_of(file)
        if before == content:
            return
        self.make_folder(file.parent)
        self._note("file", file, before=before if before is None else _spelled(before), after=fingerprint(content))
        _put(file, content)
        if executable:
            file.chmod(0o700)

    def scratch(self, parent: Path) -> Path:
        folder = parent / f".cockpit-{secrets.token_hex(8)}"
        self.make_folder(parent)
        self._note("scratch", folder)
        folder.mkdir(0o700)
        return folder

    def place_profile(self, staged: Path, folder: Path) -> None:
        (staged / _MARK).write_text(self.stamp)
        self.make_folder(folder.parent)
        self._note("profile", folder)
        staged.rename(folder)

    def connect(self, name: str, folder: Path) -> None:
        if (folder / _MARK).exists() or str(folder) not in read_connections():
            self._note("connection", folder, name=name)
        connect_folder(name, folder)

    def _note(self, kind: str, path: Path, **facts: Any) -> None:
        line = json.dumps({"kind": kind, "path": str(path), "stamp": self.stamp, **facts})
        with os.fdopen(os.open(home() / _JOURNAL, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as journal:
            journal.write(f"{line}\n")
            journal.flush()
            os.fsync(journal.fileno())


@contextmanager
def alone() -> Iterator[Journal]:
    """One install at a time in a data folder, whichever process it is in."""
    with (home() / "teams.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _settle()
        try:
            yield Journal(lock.fileno())
        finally:
            _settle()


def recover() -> None:
    if (home() / _JOURNAL).exists():
        with alone():
            pass


def content_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def fingerprint(content: bytes | None) -> str | None:
    return None if content is None else digest(_spelled(content))


def _settle() -> None:
    journal = home() / _JOURNAL
    if not journal.exists():
        return
    # A last line that was cut short is a step that was never taken.
    steps = [json.loads(line) for line in journal.read_text().split("\n")[:-1]]
    committed = bool(steps) and Team.objects.filter(stamp=steps[0]["stamp"]).exists()
    for step in reversed(steps):
        (_finish if committed else _undo)(step, Path(step["path"]))
    journal.unlink()


def _finish(step: dict[str, Any], path: Path) -> None:
    if step["kind"] == "scratch":
        remove_tree(path)
    elif step["kind"] == "profile":
        (path / _MARK).unlink(missing_ok=True)
    elif step["kind"] == "connection" and not chat_tokens.held_by(path):
        with suppress(NotFoundError):  # The profile was deleted before a killed install was finished.
            chat_tokens.grant(step["name"], path)


def _undo(step: dict[str, Any], path: Path) -> None:
    """Whatever has been used or changed since is left."""
    match step["kind"]:
        case "scratch":
            remove_tree(path)
        case "folder":
            with suppress(OSError):
                path.rmdir()
        case "file" if fingerprint(content_of(path)) == step["after"]:
            _put(path, None if step["before"] is None else base64.b64decode(step["before"]))
        case "connection":
            disconnect_folder(path)
        case "profile" if content_of(path / _MARK) == step["stamp"].encode():
            remove_tree(path / _MARK if (path / "state.db").exists() else path)


def _put(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink(missing_ok=True)
    else:
        replace_file(file, content)


def _spelled(content: bytes) -> str:
    return base64.b64encode(content).decode()
