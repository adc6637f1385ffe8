"""A PostgreSQL server of the test process's own, on loopback, for `pytest --postgres`."""

import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

# Set for the whole of a `--postgres` session.
server = None


def programs_folder():
    """Debian keeps the server's programs off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = installed[-1] if installed else shutil.which("initdb")
    if not found:
        raise pytest.UsageError("--postgres needs PostgreSQL's server programs. On Debian: apt install postgresql")
    return Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self.programs = programs_folder()
        self.folder = Path(tempfile.mkdtemp(prefix="cockpit-postgres-"))
        self.password = secrets.token_hex(16)
        self.process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def start(self):
        """Unless it is running. After `halt`, it starts on the data that it had."""
        import psycopg

        if self.process and self.process.poll() is None:
            return None
        account = {"cwd": self.folder, "env": {"LANG": "C.UTF-8"}}
        if os.geteuid() == 0:  # PostgreSQL will not run as root.
            shutil.chown(self.folder, "nobody")
            account |= {"user": "nobody", "extra_groups": []}
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        options = ["--username=cockpit", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-sync"]
        if not (self.folder / "data").exists():
            argv = [self.programs / "initdb", *options, "data"]
            subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, **account)
        options = ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off", "--max_connections=400"]
        with (self.folder / "log").open("ab") as log:
            argv = [self.programs / "postgres", "-D", "data", "-p", str(self.port), *options]
            self.process = subprocess.Popen(argv, stdout=log, stderr=log, **account)
        deadline = time.monotonic() + 120
        while True:
            try:
                return self.query("postgres", "SELECT 1")
            except psycopg.OperationalError:
                assert self.process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(0.05)

    def halt(self):
        """As in a crash: the next start recovers from its log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def stop(self):
        self.halt()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgres://cockpit:{self.password}@127.0.0.1:{self.port}/{database}"

    def query(self, database, sql, parameters=()):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql.replace("?", "%s") if parameters else sql, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def create(self, database, template=None):
        self.query("postgres", f"CREATE DATABASE {database} TEMPLATE {template or 'template0'}")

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

        settings.DATABASES["default"] = environ.Env.db_url_config(self.url("postgres"))
        connections.settings = connections.configure_settings(settings.DATABASES)
        connections["default"] = connections.create_connection("default")


def database_of(data_folder):
    return "cockpit_" + hashlib.sha256(os.fsencode(data_folder)).hexdigest()[:16]
