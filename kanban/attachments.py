"""The files of attachments.

`store` writes a file, outside the write lock, and `keep` saves its row, under it. `sweep` removes a file whose row
never came.
"""

import mimetypes
import os
import re
import stat
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from django.db.models import Exists, OuterRef
from django.db.models.functions import Right
from django.utils import timezone

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError
from kanban.folders import home
from kanban.lifecycle.events import record
from kanban.models import Attachment, Card, StoredFile
from kanban.storage import errands, files, places, team_folders
from kanban.workspaces.location import location

MAX_BYTES = 25 * 1024 * 1024
_MAX_NAME = 200
_ORPHAN_SECONDS = 24 * 3600


def store(
    card_id: str, source: BinaryIO, filename: str, content_type: str = "", *, limit: int | None = MAX_BYTES
) -> Attachment:
    """Returns the row unsaved. The card need not exist yet."""
    name = safe_name(filename)
    attachment = Attachment(card_id=card_id, filename=name, content_type=_media_type(content_type, name), size=0)
    attachment.path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with attachment.path.open("xb") as copy:
            while chunk := source.read(1 << 20):
                attachment.size += copy.write(chunk)
                check_size(name, attachment.size, limit)
            copy.flush()
            os.fsync(copy.fileno())
        files.share(attachment.path)
    except BaseException:
        attachment.path.unlink(missing_ok=True)
        raise
    return attachment


def store_file(
    card_id: str, path: Path, filename: str = "", content_type: str = "", *, inside: Path | None = None
) -> Attachment:
    """With `inside`, the file must be in that folder once every link is followed."""
    try:
        source = _open(path, inside)
    except OSError as error:
        raise RefusalError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with source:
        check_size(path.name, os.fstat(source.fileno()).st_size)
        return store(card_id, source, filename or path.name, content_type)


def store_path(card: Card, actor: Actor, path: str, filename: str = "", content_type: str = "") -> Attachment:
    """A founder may name any file, and a run only one in its workspace."""
    check_may_name_files(actor)
    machine = None if places.is_callers_own(actor, path) else places.holder(card)
    return Attachment(**errands.ask(machine, "store", card.id, path, actor.run is not None, filename, content_type))


def check_may_name_files(actor: Actor) -> None:
    if not actor.run and actor.role not in ("owner", "founder"):
        raise ForbiddenError("This credential cannot read the cockpit's files. Send the content, in base64.")


def store_here(card_id: str, path: str, confined: bool, filename: str = "", content_type: str = "") -> dict[str, Any]:
    """On the machine that has the file. Returns the fields of its row."""
    workspace = location(Card.objects.get(id=card_id))
    file = workspace / os.path.expanduser(path)  # noqa: PTH111
    stored = store_file(card_id, file, filename, content_type, inside=workspace if confined else None)
    return {name: getattr(stored, name) for name in ("card_id", "key", "filename", "content_type", "size")}


def bring_here(card_id: str) -> None:
    files.bring(each.path for each in Attachment.objects.filter(card=card_id))


def keep(attachment: Attachment, card: Card, actor: Actor, *, is_artifact: bool = False) -> None:
    attachment.run, attachment.uploaded_by, attachment.is_artifact = actor.run, actor.name, is_artifact
    attachment.save()
    record(card, actor, "attached", attachment_id=attachment.id, filename=attachment.filename, size=attachment.size)


def document(attachment: Attachment, reader: Card | None = None) -> dict[str, Any]:
    """As Hermes lists one."""
    return {
        "id": attachment.id,
        "filename": attachment.filename,
        "content_type": attachment.content_type,
        "size": attachment.size,
        "uploaded_by": attachment.uploaded_by,
        "stored_path": places.whereabouts(attachment, reader),
        "created_at": int(attachment.created_at.timestamp()),
    }


def sweep(older_than: float = _ORPHAN_SECONDS) -> None:
    # By change time, which a copy that keeps its original's dates cannot set back.
    before = time.time() - older_than
    for folder in (home() / "attachments").glob("t_*/"):
        kept = set(Attachment.objects.filter(card=folder.name).values_list("key", flat=True))
        for file in folder.glob("[0-9a-f]" * 32):
            if file.name not in kept and file.lstat().st_ctime <= before:
                file.unlink(missing_ok=True)


def sweep_stored(older_than: float = _ORPHAN_SECONDS) -> None:
    """What is in the database with no row to claim it, such as an answer that came too late."""
    claimed = Attachment.objects.filter(key=Right(OuterRef("name"), 32))
    old = StoredFile.objects.filter(run=None, changed_at__lte=timezone.now() - timedelta(seconds=older_than))
    for file in list(old.exclude(Exists(claimed)).exclude(name__startswith=team_folders.PREFIX)):
        file.delete()


def check_size(name: str, size: int, limit: int | None = MAX_BYTES) -> None:
    if limit is not None and size > limit:
        raise RefusalError(f"{name} is over the limit of {limit >> 20} MiB. Compress or split it, or link to it.")


def safe_name(given: str) -> str:
    """No folder, and nothing unprintable, such as a mark that would show its ending reversed."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", given)[-1])).strip()
    if len(name) > _MAX_NAME:
        ending = PurePosixPath(name).suffix[:20]
        name = name[: _MAX_NAME - len(ending)] + ending
    return name if name.strip(".") else "attachment"


def _media_type(given: str, name: str) -> str:
    if match := re.match(r"[\w.+-]{1,60}/[\w.+-]{1,120}", given.strip(), re.ASCII):
        return match[0].lower()
    guessed, compression = mimetypes.guess_type(f"/{name}")
    return guessed if guessed and not compression else "application/octet-stream"


def _open(path: Path, inside: Path | None) -> BinaryIO:
    real = Path(os.path.realpath(path))
    top = Path(os.path.realpath(inside)) if inside else real.parent
    if not real.is_relative_to(top):
        raise RefusalError(f"{path} is outside the workspace, {inside}. Copy it there, and attach the copy.")
    with ExitStack() as opened:
        # Step by step, so that a link that is swapped in after the check is not followed.
        step = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, step)
        for part in real.relative_to(top).parts:
            step = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=step)
            opened.callback(os.close, step)
        mode = os.fstat(step).st_mode
        if stat.S_ISDIR(mode):
            raise RefusalError(f"{path} is a folder. Pack it into one file, and attach that.")
        if not stat.S_ISREG(mode):
            raise RefusalError(f"{path} is not an ordinary file. Save its content to one, and attach that.")
        return os.fdopen(os.dup(step), "rb")
