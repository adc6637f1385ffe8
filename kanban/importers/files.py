"""The files of an import. They are put in place before their rows, where nothing looks until those rows exist.

Each is first named in a journal, so that whatever a failed or killed import left can be found and removed.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from kanban.folders import home
from kanban.models import Attachment, Card, Run
from kanban.workspaces.removal import remove_tree

_JOURNAL = "placed"
_BATCH = 500


class Files:
    def __init__(self, drafts: Path, *, dry_run: bool) -> None:
        self._drafts = drafts
        self._dry_run = dry_run

    def add(self, target: Path, parts: Iterable[IO[bytes]]) -> int:
        """Joins the parts into one file, and returns its size. A dry run reads them too, to find the same faults."""
        draft = self._drafts / "file"
        with draft.open("wb") as output:
            for part in parts:
                shutil.copyfileobj(part, output)
            size = output.tell()
        self._place(draft, target)
        return size

    def add_folder(self, target: Path, source: Path) -> list[str]:
        """Returns what could not be copied. Links stay links."""
        draft, unread = self._drafts / "folder", list[str]()
        if self._dry_run or target.exists():
            return unread

        def copy(origin: str, destination: str) -> None:
            if stat.S_ISREG(os.lstat(origin).st_mode) and os.access(origin, os.R_OK):
                shutil.copy2(origin, destination)
            else:
                unread.append(origin)

        shutil.copytree(source, draft, symlinks=True, copy_function=copy)
        for path in [draft, *draft.rglob("*")]:
            if not path.is_symlink():  # The source may be read-only, and a workspace must not be.
                path.chmod(path.stat().st_mode | stat.S_IWUSR)
        self._place(draft, target)
        return unread

    def _place(self, draft: Path, target: Path) -> None:
        if self._dry_run:
            return
        with (self._drafts / _JOURNAL).open("a") as journal:
            journal.write(f"{target.relative_to(home())}\n")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, target)


def remove_unclaimed(drafts: Path) -> None:
    """Removes each file in the journal that no row accounts for."""
    journal = drafts / _JOURNAL
    # What follows the last line break was cut short, before anything was placed.
    placed = [Path(line).parts for line in journal.read_text().split("\n")[:-1]] if journal.exists() else []
    for start in range(0, len(placed), _BATCH):
        batch = placed[start : start + _BATCH]
        for top, depth, model, field in (
            ("runs", 2, Run, "id"),
            ("attachments", 3, Attachment, "key"),
            ("workspaces", 3, Card, "id"),
        ):
            paths = {parts[depth - 1]: home().joinpath(*parts[:depth]) for parts in batch if parts[0] == top}
            claimed = model._default_manager.filter(**{f"{field}__in": list(paths)}).values_list(field, flat=True)
            for name in paths.keys() - set(map(str, claimed)):
                if paths[name].is_dir():
                    remove_tree(paths[name])
                else:
                    paths[name].unlink(missing_ok=True)
                    with contextlib.suppress(OSError):
                        paths[name].parent.rmdir()
