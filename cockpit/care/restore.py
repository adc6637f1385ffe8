"""Replacing the data with a backup. Nothing is touched until the backup has been checked, and nothing is deleted."""

import contextlib
import os
import shutil
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil
from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from cockpit.care import archive, database, schema
from cockpit.care.contents import BRANCHES, DATABASE, FILES, RESTORE_NOTE, SET_ASIDE, carried, is_carried, stamp
from cockpit.care.folder_lock import holding_data_folder
from kanban.dispatch.environment import run_token
from kanban.dispatch.health import DAMAGE_NOTE
from kanban.dispatch.processes import is_in_a_run, new_mark
from kanban.errors import RefusalError
from kanban.folders import home, machine_id, runs_root, secret_in
from kanban.teams.moving import follow_data_folder
from kanban.transaction import write
from profiles.secrets import digest

_STAGING = ".restoring"


def restore(file: Path, tell: Callable[[str], None]) -> list[str]:
    """Returns the places where what it replaced has gone."""
    manifest = usable_manifest(file)
    with holding_data_folder(), schema.locked():
        _refuse_live_runs()
        staging = home() / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            archive.unpack(file, staging)
            database.check_copy(staging / DATABASE)
            os.sync()
            places = _swap(staging, with_files=manifest.has_files)
            _take_over_runs(manifest.migrations)
            if (staging / BRANCHES).is_dir():
                from cockpit.care.git_work import restore_branches

                restore_branches(staging / BRANCHES, tell)
            (home() / RESTORE_NOTE).unlink()
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return places


def usable_manifest(file: Path) -> archive.Manifest:
    manifest = archive.read_manifest(file)
    if unknown := schema.unknown_among(manifest.migrations, MigrationLoader(None)):
        raise RefusalError(
            f"{file} was made by a newer Hermes Cockpit ({manifest.version}, with the migration {unknown[-1]}). "
            "Install that one."
        )
    if manifest.engine != connection.vendor:
        raise RefusalError(
            f"{file} is a backup of {manifest.engine}, and this cockpit uses {connection.vendor}. "
            "Set DATABASE_URL as it was when the backup was made."
        )
    return manifest


def _refuse_live_runs() -> None:
    """Asks the processes, as the database may be past reading."""
    pids = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if is_in_a_run(process.pid) and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                pids.append(str(process.pid))
    if pids:
        raise RefusalError(
            f"Live runs are still working in {home()}. Wait for them, or end them with `kill {' '.join(pids)}`. "
            "Their files stay as they are."
        )


def _swap(staging: Path, *, with_files: bool) -> list[str]:
    (home() / SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix=f"{stamp()}-", dir=home() / SET_ASIDE))
    note = home() / RESTORE_NOTE
    was_whole = not note.exists()
    note.touch()
    try:
        elsewhere = database.replace_with(staging / DATABASE, aside)
    except RefusalError:  # The database is as it was.
        if was_whole:
            note.unlink()
        raise
    (home() / DAMAGE_NOTE).unlink(missing_ok=True)
    for path in carried(with_files=with_files):
        path.rename(aside / path.name)
    # Git knows a worktree by its place, which the restored one takes. Git run here would act on that one.
    for pointer in aside.glob("workspaces/*/*/.git"):
        if pointer.is_file() and pointer.parent.resolve().is_relative_to(aside.resolve()):
            pointer.rename(pointer.with_name(".git.set-aside"))
    for path in (staging / FILES).iterdir():
        if is_carried(path.name, with_files=with_files):
            path.rename(home() / path.name)
    settings.SECRET_KEY = secret_in(home() / "signing.key")
    return [str(aside), *filter(None, [elsewhere])]


def _take_over_runs(migrations: list[schema.Migration]) -> None:
    """Runs that were live are given to this folder's dispatcher, which finds them dead and settles them."""
    # The backup's own models: it is not migrated here, so that the version that made it can still use it.
    loader = MigrationLoader(None)
    models = loader.project_state([step for step in migrations if step in loader.graph.nodes]).apps
    machines, runs = (models.get_model("kanban", name).objects for name in ("Machine", "Run"))
    with write():
        follow_data_folder(models)
        machines.update(seen_at=None)
        fields = {"name": socket.gethostname(), "max_runs": settings.COCKPIT_MAX_RUNS}
        machines.get_or_create(id=machine_id(), defaults=fields)
        for run in runs.filter(ended_at=None):
            # The old mark may be on a living process of the cockpit that was backed up, which must not be ended.
            run.machine_id, run.mark = machine_id(), new_mark()
            run.token_digest = run.token_digest and digest(run_token(run.mark))
            run.save()
        _skip_run_ids_to(max((int(path.name) for path in runs_root().glob("*") if path.name.isdecimal()), default=0))


def _skip_run_ids_to(highest: int) -> None:
    """A new run that found an old run's folder would take that run's ending for its own."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = "pg_get_serial_sequence('kanban_run', 'id')"
            cursor.execute(f"SELECT setval({sequence}, GREATEST(nextval({sequence}), %s))", [highest])
            return
        cursor.execute("UPDATE sqlite_sequence SET seq = MAX(seq, %s) WHERE name = 'kanban_run'", [highest])
        if not cursor.rowcount:
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES ('kanban_run', %s)", [highest])
