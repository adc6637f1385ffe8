"""A file of the data folder, by its path there. Among several machines it is the database that has it."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from django.conf import settings

from kanban.folders import home
from kanban.models import StoredFile
from kanban.storage import blocks


def name_of(path: Path) -> str:
    return path.relative_to(home()).as_posix()


def share(path: Path) -> None:
    """Moves a finished file to where every machine can read it."""
    if settings.COCKPIT_CLUSTER:
        with path.open("rb") as source:
            blocks.save(name_of(path), source)
        path.unlink()


def open_file(path: Path) -> BinaryIO:
    """Raises `FileNotFoundError`."""
    if not settings.COCKPIT_CLUSTER:
        return path.open("rb")
    if file := StoredFile.objects.filter(name=name_of(path)).first():
        return blocks.reader(file)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def bring(paths: Iterable[Path]) -> None:
    """Puts a copy of each on this machine's disk, unless it has one or the file has been deleted."""
    missing = [name_of(path) for path in paths if not path.exists()] if settings.COCKPIT_CLUSTER else []
    for file in StoredFile.objects.filter(name__in=missing):
        target = home() / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home(), prefix=".bringing-") as drafts:
            draft = Path(drafts, "file")
            try:
                with blocks.reader(file) as source, draft.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
            except FileNotFoundError:
                continue
            draft.replace(target)


def delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    if settings.COCKPIT_CLUSTER:
        StoredFile.objects.filter(name=name_of(path)).delete()
