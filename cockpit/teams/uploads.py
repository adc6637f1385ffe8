"""Files that a founder has uploaded, kept while they look at what installing them would do."""

import secrets
import time
from pathlib import Path

from django.core.files.uploadedfile import UploadedFile

from kanban import attachments
from kanban.errors import NotFoundError, UsageError
from kanban.folders import home
from kanban.teams.packs.archives import MAX_BYTES, is_archive
from kanban.teams.packs.schema import MAX_MEMBERS, TeamPack, parse
from kanban.workspaces.removal import remove_tree

_KEPT_SECONDS = 24 * 3600
_CHOSEN = "chosen"


def keep(files: "list[UploadedFile[bytes]]") -> str:
    """One pack or archive, or a team pack with its members' files. Returns the upload's id."""
    if not 0 < len(files) <= MAX_MEMBERS + 1:
        raise UsageError(f"Choose a pack or an archive, and at most {MAX_MEMBERS} files of its members.")
    if sum(file.size or 0 for file in files) > MAX_BYTES:
        raise UsageError(f"That is over the limit of {MAX_BYTES // 2**20} MiB. Use `cockpit team install FILE`.")
    contents = {attachments.safe_name(file.name or ""): file.read() for file in files}
    teams = [
        name for name, data in contents.items() if not is_archive(data) and isinstance(parse(data, name), TeamPack)
    ]
    if len(contents) > 1 and len(teams) != 1:
        raise UsageError("Choose one file, or one team pack with its members' files.")
    for old in _root().glob("*"):
        if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
            remove_tree(old)
    upload = secrets.token_hex(20)
    # One level down, as a member's path may lead to the folder above the pack's.
    folder = _root() / upload / "files"
    folder.mkdir(0o700, parents=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    (folder.parent / _CHOSEN).write_text(next(iter(teams or contents)), encoding="utf-8")
    return upload


def pack_in(upload: str) -> Path:
    folder = _root() / upload
    try:
        return folder / "files" / (folder / _CHOSEN).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise NotFoundError(
            "That upload is installed, or over a day old. Look under Teams, or upload it again."
        ) from None


def drop(upload: str) -> None:
    remove_tree(_root() / upload)


def _root() -> Path:
    return home() / ".team-uploads"
