"""The tables of a new database, made straight from the models.

Migrations reach the same schema, which a test checks, but take ten times as long: each step redraws every model.
"""

from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def create_tables(executor: MigrationExecutor) -> None:
    """In one transaction, so that a start which is cut short leaves the database empty."""
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
        for migration, _ in plan:
            executor.record_migration(migration)  # type: ignore[call-arg, arg-type]  # The stubs are wrong.
    emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)
