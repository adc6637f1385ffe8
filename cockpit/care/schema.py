"""Bringing the database to the code's schema, and back to an earlier one."""

import contextlib
import fcntl
import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from cockpit import __version__
from cockpit.care import database
from cockpit.care.contents import AUTOMATIC, MOVE_NOTE, RESTORE_NOTE, stamp
from cockpit.care.new_database import create_tables
from kanban.dispatch import health
from kanban.errors import RefusalError
from kanban.folders import home
from kanban.search import index as search_index

AUTOMATIC_BACKUPS_KEPT = 5

Migration = tuple[str, str]


def ensure_current(tell: Callable[[str], None], *, may_migrate: bool = True) -> None:
    with locked():
        executor = _open()
        if may_migrate and not executor.loader.applied_migrations:
            create_tables(executor)
        elif executor.migration_plan(executor.loader.graph.leaf_nodes()):
            if not may_migrate and is_empty(executor.loader.applied_migrations):
                raise RefusalError("The database is empty. If the server uses another, set DATABASE_URL as it has it.")
            if not may_migrate:
                raise RefusalError("The running server is older than this command. Restart it, and try again.")
            with _backed_up(executor.loader, tell):
                call_command("migrate", verbosity=0, skip_checks=True)
        search_index.install()


def go_back_to(migrations: list[Migration], tell: Callable[[str], None]) -> int:
    """Undoes every other migration, and keeps the rows. Returns how many it undid."""
    with locked():
        executor = _open()
        graph, targets = executor.loader.graph, dict[str, str | None]()
        for app, newest in graph.leaf_nodes():
            kept = [step for step in graph.forwards_plan((app, newest)) if step[0] == app and step in migrations]
            targets[app] = kept[-1][1] if kept else None
        plan = executor.migration_plan(list(targets.items()))
        if any(not backwards for _, backwards in plan):
            raise RefusalError("The backup's schema is newer than the database's, so there is nothing to go back to.")
        for migration, _ in plan:
            assert (migration.app_label, migration.name) not in migrations
            if not all(operation.reversible for operation in migration.operations):
                raise RefusalError(f"Migration {migration} cannot be undone. Restore the backup without --schema-only.")
        if plan:
            with _backed_up(executor.loader, tell):
                search_index.remove_triggers()
                executor.migrate(list(targets.items()), plan)
                search_index.install()
        return len(plan)


def unknown_among(migrations: Iterable[Migration], loader: MigrationLoader) -> list[str]:
    """Those that only newer code has."""
    known = {step for key, migration in loader.disk_migrations.items() for step in (key, *migration.replaces)}
    return sorted(".".join(step) for step in migrations if step not in known)


def is_empty(migrations: Iterable[Migration]) -> bool:
    return not any(app == "kanban" for app, _ in migrations)


def refuse_half_restored() -> None:
    if (home() / RESTORE_NOTE).exists():
        raise RefusalError(f"A restore into {home()} has not finished. Wait for it, or run `cockpit restore` again.")


def refuse_moved() -> None:
    if connection.vendor == "sqlite" and (note := home() / MOVE_NOTE).exists():
        raise RefusalError(
            f"`cockpit move` has taken the data of {home()} to PostgreSQL, or has begun to. Set DATABASE_URL, and run "
            f"that again if it did not finish. To go back to SQLite as it was then, delete {note}"
        )


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """Nobody else changes the schema meanwhile."""
    with (home() / "schema.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _open() -> MigrationExecutor:
    refuse_half_restored()
    refuse_moved()
    if (note := home() / health.DAMAGE_NOTE).exists():
        if not database.is_sound():
            raise health.DamagedDatabaseError
        note.unlink(missing_ok=True)
    try:
        executor = MigrationExecutor(connection)
    except OperationalError as error:
        if health.note_storage_fault(error):
            raise
        raise RefusalError(f"The database cannot be opened. Check DATABASE_URL and {home()}.\n{error}") from None
    if unknown := unknown_among(executor.loader.applied_migrations, executor.loader):
        raise RefusalError(_too_new(unknown[-1], executor.loader))
    return executor


def _too_new(migration: str, loader: MigrationLoader) -> str:
    from cockpit.care.archive import read_manifest

    usable = "FILE"
    for file in _automatic_backups():
        with contextlib.suppress(RefusalError):
            usable = usable if unknown_among(read_manifest(file).migrations, loader) else str(file)
    return (
        f"The database is newer than Hermes Cockpit {__version__}: it has the migration {migration}. Install the newer "
        f"version again. To go back and keep everything, run `cockpit restore --schema-only {usable}` with that one "
        f"first. With this one, `cockpit restore {usable}` goes back to the moment of that backup."
    )


@contextlib.contextmanager
def _backed_up(loader: MigrationLoader, tell: Callable[[str], None]) -> Iterator[None]:
    if is_empty(loader.applied_migrations):
        yield
        return
    from cockpit.care.backup import back_up

    schema = hashlib.sha256(repr(sorted(loader.applied_migrations)).encode()).hexdigest()[:8]
    file = home() / AUTOMATIC / f"before-migration-{stamp()}-{schema}.tar.gz"
    file.parent.mkdir(mode=0o700, exist_ok=True)
    back_up(file, tell, with_files=False)
    # One for each schema, or a migration that fails at every start would push out the backup that is needed.
    others = [each for each in _automatic_backups() if each != file]
    kept = [each for each in others if schema not in each.name][1 - AUTOMATIC_BACKUPS_KEPT :]
    for expired in set(others) - set(kept):
        expired.unlink()
    tell(f"The database's schema is being changed. Its backup is {file}")
    try:
        yield
    except Exception as error:
        if health.note_storage_fault(error):
            raise
        raise RefusalError(
            f"The change of schema failed ({type(error).__name__}: {error}). Install the version that you had. "
            f"If that refuses the database, run `cockpit restore {file}` with it."
        ) from error


def _automatic_backups() -> list[Path]:
    """Oldest first."""
    return sorted((home() / AUTOMATIC).glob("before-migration-*.tar.gz"))
