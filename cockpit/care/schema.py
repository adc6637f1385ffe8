"""Bringing the database up to the code's schema."""

import fcntl
from collections.abc import Callable

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from kanban.errors import RefusalError
from kanban.folders import home


def ensure_current(tell: Callable[[str], None], *, may_migrate: bool = True) -> None:
    with (home() / "schema.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if not may_migrate:
            raise RefusalError("The running server is older than this command. Restart it, and try again.")
        call_command("migrate", verbosity=0, skip_checks=True)
