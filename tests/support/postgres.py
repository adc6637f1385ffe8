"""A PostgreSQL server of the test process's own, on loopback, for `pytest --postgres`."""

import hashlib
import os
import subprocess

import pytest

from deploy import services

# Set for the whole of a `--postgres` session.
server = None


class Postgres(services.Postgres):
    def __init__(self, durable=False):
        if not (programs := services.postgres_programs()):
            raise pytest.UsageError("--postgres needs PostgreSQL's server programs. On Debian: apt install postgresql")
        super().__init__(programs, durable=durable)

    def drop(self, database):
        self.query("postgres", f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")

    def damage(self, database):
        argv = [self.programs / "pg_amcheck", "--install-missing", "--heapallindexed", "--schema=public"]
        done = subprocess.run([*argv, self.url(database)], capture_output=True, text=True)
        return (done.stdout + done.stderr).splitlines() if done.returncode else []

    def take_over_django(self):
        """Django was set up before the options were read, but has not connected yet."""
        import environ
        from django.conf import settings
        from django.db import connections

        self.create("tests")
        settings.DATABASES["default"] = environ.Env.db_url_config(self.url("tests"))
        connections.settings = connections.configure_settings(settings.DATABASES)
        connections["default"] = connections.create_connection("default")


def database_of(data_folder):
    return "cockpit_" + hashlib.sha256(os.fsencode(data_folder)).hexdigest()[:16]
