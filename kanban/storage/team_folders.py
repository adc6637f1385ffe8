"""A team's folder, of which every machine has a copy that it keeps in step with the database.

That covers the files at its top and in reports/. repos/ is a `dir` workspace, and stays on one worker.
"""

import contextlib
import fcntl
import json
import os
import secrets
import shutil
import stat
from pathlib import Path, PurePath

from django.conf import settings

from kanban.folders import machine_id
from kanban.models import Card, StoredFile, Team
from kanban.storage import blocks, errands, places
from kanban.teams.folder import SUBFOLDERS, team_folder
from kanban.transaction import release_connection, write

PREFIX = "teams/"
MAX_BYTES = 25 * 1024 * 1024
_MAX_NAME = 200
# For each file, its version in the database and its stamp here, when the two last agreed.
_AGREED = ".agreed.json"


def keep_all_in_step() -> None:
    for slug in list(Team.objects.values_list("slug", flat=True)) if settings.COCKPIT_CLUSTER else ():
        keep_in_step(slug)


def keep_in_step(slug: str) -> None:
    """Sends what was changed here, and brings what was changed elsewhere. What cannot be now is left for next time."""
    if not (settings.COCKPIT_CLUSTER and Team.objects.filter(slug=slug).exists()):
        return
    folder = team_folder(slug)
    with contextlib.suppress(OSError):
        for name in SUBFOLDERS:
            (folder / name).mkdir(parents=True, exist_ok=True)
        release_connection()
        with (folder / ".agreeing").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _exchange(folder, f"{PREFIX}{slug}/")


def held_among(card: Card, names: list[str]) -> list[str]:
    """Those of a run's paths that are files in its team's folder. Its worker may not have sent them yet."""
    if names:
        with contextlib.suppress(errands.NoAnswerError):
            return list(errands.ask(places.holder(card), "in_team_folder", card.board_id, names, patience=10))
    return []


def held_here(slug: str, names: list[str]) -> list[str]:
    folder = team_folder(slug)
    inside = (name for name in names if ".." not in PurePath(name).parts and (folder / name).is_relative_to(folder))
    return [name for name in inside if os.path.isfile(folder / name)]  # noqa: PTH113  It never raises.


def has_project_here(slug: str) -> bool:
    return any((team_folder(slug) / "repos").glob("*"))


def _exchange(folder: Path, prefix: str) -> None:
    stored = {file.name.removeprefix(prefix): file for file in StoredFile.objects.filter(name__startswith=prefix)}
    noted = folder / _AGREED
    before: dict[str, list[str]] = {}
    # A database with none of them is a new one, and has deleted nothing.
    with contextlib.suppress(FileNotFoundError, ValueError):
        before = json.loads(noted.read_text()) if stored else {}
    agreed = dict(before)
    found = (path.relative_to(folder).as_posix() for path in (*folder.iterdir(), *(folder / "reports").rglob("*")))
    for name in sorted({*found, *stored, *before}):
        path, file = folder / name, stored.get(name)
        with contextlib.suppress(OSError):
            if _travels(folder, name, prefix):
                agreed[name] = _agree(path, prefix + name, file, *before.get(name, ("", "")))
    agreed = {name: state for name, state in agreed.items() if any(state)}
    if agreed != before:
        draft = folder / f"{_AGREED}.new"
        draft.write_text(json.dumps(agreed))
        draft.replace(noted)


def _travels(folder: Path, name: str, prefix: str) -> bool:
    """Hidden files, large ones and links stay where they are."""
    path = folder / name
    if "/." in f"/{name}" or not name.isprintable() or len(prefix + name) > _MAX_NAME:
        return False
    if Path(os.path.realpath(path)) != folder.resolve() / name:
        return False
    return not path.exists() or (stat.S_ISREG((status := path.stat()).st_mode) and status.st_size <= MAX_BYTES)


def _agree(path: Path, name: str, file: StoredFile | None, agreed_version: str, agreed_stamp: str) -> list[str]:
    """Returns the new version and stamp. Both are empty for a file that is gone."""
    version, stamp, unchanged = _version(file), _stamp(path), [agreed_version, agreed_stamp]
    edited_here, edited_elsewhere = stamp != agreed_stamp, version != agreed_version
    # An edit counts for more than a deletion.
    if edited_here and (not edited_elsewhere or (stamp and not file)):
        sent = _send(path if stamp else None, name, file)
        return unchanged if sent is None else [sent, stamp]
    if not edited_elsewhere:
        return unchanged
    draft = path.with_name(f".{secrets.token_hex(8)}.new")
    try:
        if file:
            path.parent.mkdir(parents=True, exist_ok=True)
            with blocks.reader(file) as source, draft.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        if file and stamp and edited_here and draft.read_bytes() != path.read_bytes():
            shutil.copyfile(path, path.with_stem(f"{path.stem}.conflict-{machine_id()[:4]}{secrets.token_hex(2)}"))
        if _stamp(path) != stamp:
            return unchanged
        if file is None:
            path.unlink(missing_ok=True)
            return ["", ""]
        brought = _stamp(draft)
        draft.replace(path)
        return [version, brought]
    finally:
        draft.unlink(missing_ok=True)


def _send(path: Path | None, name: str, replacing: StoredFile | None) -> str | None:
    """The new version. None if another machine was first. The bytes are stored before the write lock is taken."""
    draft = f"drafts/{secrets.token_hex(16)}"
    if path:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as source:  # noqa: PTH123
            blocks.save(draft, source)
    drafted, named = StoredFile.objects.filter(name=draft), StoredFile.objects.filter(name=name)
    with write(quietly=True):
        if _version(named.first()) != _version(replacing):
            drafted.delete()
            return None
        named.delete()
        drafted.update(name=name)
        return _version(named.first())


def _version(file: StoredFile | None) -> str:
    return f"{file.pk} {file.changed_at.timestamp()}" if file else ""


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
