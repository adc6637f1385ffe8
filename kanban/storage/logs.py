"""Copying a run's logs into the database as they grow. The keeper's files stay the original."""

import contextlib
import os
import re
import weakref
from pathlib import Path
from typing import BinaryIO, NamedTuple

from django.db import transaction

from kanban.dispatch.kept import Kept, log_parts
from kanban.folders import run_folder
from kanban.models import StoredFile
from kanban.storage import blocks
from kanban.storage.files import name_of

_STEP = re.compile("[a-z][a-z-]*")
_CHECKOUTS = ("base", "workspace")


class _Followed(NamedTuple):
    # Parts are renamed as they age, and holding one open keeps its inode's number from being used again.
    source: BinaryIO
    row: StoredFile


def local_logs(run_id: int) -> list[Path]:
    """The parts of each, oldest first."""
    steps = (path for path in run_folder(run_id).glob("*/") if _STEP.fullmatch(path.name))
    folders = sorted(step for step in steps if step.name not in _CHECKOUTS and not step.is_symlink())
    parts = (part for folder in folders for stream in ("stdout", "stderr") for part in log_parts(folder, stream))
    return [part for part in parts if part.is_file() and not part.is_symlink()]


class LogShipper:
    """It starts by replacing what is stored, so a run that was adopted after a crash has no gap and no repeat."""

    def __init__(self, run_id: int) -> None:
        self._run_id = run_id
        self._followed: dict[int, _Followed] = {}
        weakref.finalize(self, _close, self._followed)

    def ship(self) -> None:
        try:
            self._ship()
        except BaseException:
            self.close()  # The rows in memory are now ahead of those in the database.
            raise

    def close(self) -> None:
        _close(self._followed)

    def _ship(self) -> None:
        paths = self._look()
        for inode in self._followed.keys() - paths.keys():
            self._followed.pop(inode).source.close()
        changed, renamed = [], False
        for inode, path in paths.items():
            source, row = self._followed[inode]
            name, growing = name_of(path), path.suffix == ".log" and Kept(path.parent, mark=0).is_live
            size = os.fstat(source.fileno()).st_size
            # An empty log says that its step has begun, but an empty standard error says nothing.
            wanted = size or path.name == "stdout.log"
            if wanted and (row.name, row.size, row.growing) != (name, size, growing):
                renamed |= row.name != name
                row.name, row.growing = name, growing
                changed.append((row, source))
        if not changed:
            return
        with transaction.atomic():
            if renamed:
                current = [each.row.pk for each in self._followed.values() if each.row.pk]
                StoredFile.objects.filter(run=self._run_id).exclude(pk__in=current).delete()
            for row, source in changed:
                if row.pk is None:
                    row.save()
                blocks.extend(row, source)

    def _look(self) -> dict[int, Path]:
        paths = {}
        for path in local_logs(self._run_id):
            with contextlib.suppress(FileNotFoundError):
                source = path.open("rb")
                inode = os.fstat(source.fileno()).st_ino
                paths[inode] = path
                if inode in self._followed:
                    source.close()
                else:
                    self._followed[inode] = _Followed(source, StoredFile(run_id=self._run_id))
        return paths


def _close(followed: dict[int, _Followed]) -> None:
    while followed:
        followed.popitem()[1].source.close()


def ship_if_behind(run_id: int) -> int:
    """For a run that has ended. Returns how many files were stored."""
    stored = dict(StoredFile.objects.filter(run=run_id).values_list("name", "size"))
    behind = [path for path in local_logs(run_id) if path.stat().st_size != stored.get(name_of(path), 0)]
    for path in behind:
        with path.open("rb") as source:
            blocks.save(name_of(path), source, run_id)
    return len(behind)
