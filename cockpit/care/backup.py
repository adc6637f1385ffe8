"""Making a backup, while the server and its runs go on."""

import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from cockpit import __version__
from cockpit.care import archive, database
from cockpit.care.contents import BRANCHES, DATABASE, FILES, carried
from kanban.folders import home, machine_id, workspaces_root

# Checkouts of a commit, which are made again when they are needed.
_DISPOSABLE = re.compile(rf"{FILES}/(workspaces/review|runs/\d+/base)")


def back_up(target: Path, tell: Callable[[str], None], *, with_files: bool = True) -> None:
    """The database is copied first, so the files are at least as new as what it says about them."""
    manifest = archive.Manifest(
        product="hermes-cockpit",
        format=archive.FORMAT,
        version=__version__,
        made_at=timezone.now().isoformat(timespec="seconds"),
        engine=connection.vendor,
        migrations=sorted(MigrationRecorder(connection).applied_migrations()),
        has_files=with_files,
        of_cluster=settings.COCKPIT_CLUSTER or database.is_of_a_cluster(),
        machine=machine_id(),
    )
    # Beside the target: the data folder's disk may be the one that is full.
    with (
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".cockpit-backup-") as drafts,
        archive.writing(target, manifest) as writer,
    ):
        copy, files = Path(drafts, DATABASE), Path(drafts, FILES)
        database.copy_to(copy)
        writer.add_path(DATABASE, copy)
        copy.unlink()
        files.mkdir()
        writer.add_path(FILES, files)
        # Runs before workspaces, so that a run which is seen to have ended has all of its work in the backup.
        for path in carried(with_files=with_files):
            if path.is_symlink():
                tell(f"{path} is a link, and what it points to is not in the backup.")
            needless = set[str]()
            if path == workspaces_root():
                needless = _on_the_remote() if manifest.of_cluster else _add_branches(writer, Path(drafts), tell)
            writer.add_path(f"{FILES}/{path.name}", path, partial(_is_left_out, needless))
        for name in writer.unreadable:
            tell(f"{home() / name.removeprefix(f'{FILES}/')} cannot be read, and is not in the backup.")


def _add_branches(writer: archive.Writer, drafts: Path, tell: Callable[[str], None]) -> set[str]:
    """Returns the names of what need not be copied from the worktrees."""
    from cockpit.care.git_work import save_branches

    (drafts / BRANCHES).mkdir()
    needless = save_branches(drafts / BRANCHES, tell)
    writer.add_path(BRANCHES, drafts / BRANCHES)
    return {f"{FILES}/{path.relative_to(home())}" for path in needless}


def _on_the_remote() -> set[str]:
    from cockpit.care.git_work import needless_on_a_worker

    return {f"{FILES}/{path.relative_to(home())}" for path in needless_on_a_worker()}


def _is_left_out(needless: set[str], name: str) -> bool:
    return name in needless or bool(_DISPOSABLE.fullmatch(name))
