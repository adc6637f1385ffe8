"""Replacing the data with a backup. Nothing is touched until the backup has been checked, and nothing is deleted."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from cockpit.care import archive, database, fleet_restore, schema
from cockpit.care.contents import BRANCHES, DATABASE, FILES, RESTORE_NOTE, SET_ASIDE, carried, is_carried, stamp
from cockpit.care.folder_lock import holding_data_folder
from cockpit.care.sole_use import only_connection, refuse_live_runs
from kanban.dispatch.environment import run_token
from kanban.dispatch.health import DAMAGE_NOTE
from kanban.dispatch.processes import new_mark
from kanban.errors import RefusalError
from kanban.folders import home, machine_id, runs_root, secret_in
from kanban.importers.sequences import last_id, skip_ids_to
from kanban.teams.moving import follow_data_folder
from kanban.transaction import write
from profiles.secrets import digest

_STAGING = ".restoring"


def restore(file: Path, tell: Callable[[str], None], *, replace_worker: bool = False) -> list[str]:
    """Returns the places where what it replaced has gone. Among several machines, each keeps its own files."""
    manifest = usable_manifest(file)
    if replace_worker and not (manifest.of_cluster and manifest.has_files):
        raise RefusalError(f"{file} does not have the files of a worker. Leave out --replace-worker.")
    if replace_worker and any(map(Path.is_dir, carried(with_files=True))) and not (home() / RESTORE_NOTE).exists():
        raise RefusalError(f"{home()} has files of its own. Set COCKPIT_HOME to a new data folder.")
    gets_files = replace_worker or not manifest.of_cluster
    with holding_data_folder(), only_connection(), schema.locked():
        refuse_live_runs()
        staging = home() / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            archive.unpack(file, staging)
            database.check_copy(staging / DATABASE)
            os.sync()
            aside, elsewhere = _swap_database(staging)
            if gets_files:
                _swap_files(staging, aside, with_files=manifest.has_files)
            else:
                aside.rmdir()
            _take_over(manifest, got_files=gets_files)
            if (staging / BRANCHES).is_dir():
                from cockpit.care.git_work import restore_branches

                restore_branches(staging / BRANCHES, tell)
            (home() / RESTORE_NOTE).unlink()
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return [str(aside)] * gets_files + [elsewhere] * bool(elsewhere)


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
    if manifest.of_cluster != settings.COCKPIT_CLUSTER:
        raise RefusalError(
            f"{file} is a backup of several machines. Set REDIS_URL as they have it."
            if manifest.of_cluster
            else f"{file} is a backup of one machine. Restore it with no REDIS_URL, then `cockpit move --files-only`."
        )
    return manifest


def _swap_database(staging: Path) -> tuple[Path, str]:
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
    return aside, elsewhere


def _swap_files(staging: Path, aside: Path, *, with_files: bool) -> None:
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


def _take_over(manifest: archive.Manifest, *, got_files: bool) -> None:
    """Runs that were live go with their files to this folder's dispatcher, which finds them dead and settles them."""
    # The backup's own models: it is not migrated here, so that the version that made it can still use it.
    loader = MigrationLoader(None)
    models = loader.project_state([step for step in manifest.migrations if step in loader.graph.nodes]).apps
    machines, runs = (models.get_model("kanban", name).objects for name in ("Machine", "Run"))
    live = runs.filter(ended_at=None)
    with write():
        follow_data_folder(models)
        machines.update(seen_at=None)
        if manifest.of_cluster:
            fleet_restore.hold_back(models)
            live = live.filter(machine=manifest.machine)
        if got_files:
            fields = {"name": socket.gethostname(), "max_runs": settings.COCKPIT_MAX_RUNS}
            machines.get_or_create(id=machine_id(), defaults=fields)
            if manifest.of_cluster:
                fleet_restore.succeed(models, manifest.machine)
            for run in live:
                # The old mark may be on a living process of the cockpit that was backed up, which must not be ended.
                run.machine_id, run.mark = machine_id(), new_mark()
                run.token_digest = run.token_digest and digest(run_token(run.mark))
                run.save()
        highest = max((int(path.name) for path in runs_root().glob("*") if path.name.isdecimal()), default=0)
        unseen = fleet_restore.most_runs_since(manifest) if manifest.of_cluster else 0
        # A new run that found an old run's folder would take that run's ending for its own.
        skip_ids_to(runs.model, max(highest, last_id(runs.model) + unseen))
