import subprocess
import sys

import pytest

from tests.support.cockpit import Cockpit

DESCRIBE = """
import sys, django
django.setup()
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

if "migrate" in sys.argv:
    call_command("migrate", verbosity=0)
with connection.cursor() as cursor:
    for table in connection.introspection.table_names():
        for column in connection.introspection.get_table_description(cursor, table):
            print(table, column)
        for name, rule in connection.introspection.get_constraints(cursor, table).items():
            # The names that Django and the databases make up tell how a table came about.
            print(table, name if table.startswith(("kanban", "profiles")) and rule["index"] else "", rule)
        cursor.execute(f"SELECT COUNT(*) FROM {table}")
        print(table, cursor.fetchone())
print(sorted(MigrationRecorder(connection).applied_migrations()))
"""


def schema_of(cockpit, *words):
    environment = cockpit.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
    return set(
        subprocess.check_output([sys.executable, "-c", DESCRIBE, *words], env=environment, text=True).splitlines()
    )


@pytest.mark.long
def test_a_new_database_is_what_the_migrations_would_have_made(tmp_path):
    direct, migrated = Cockpit(tmp_path / "direct"), Cockpit(tmp_path / "migrated")
    direct.run("profile", "list")
    assert schema_of(direct) == schema_of(migrated, "migrate")
