"""Throwaway PostgreSQL and Redis servers, on loopback and behind passwords, for `make cluster` and the tests."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


class StartError(Exception):
    pass


def free_port() -> int:
    """A connection is made and closed, so that for a minute the system gives the port to nobody who asks for any."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


def postgres_programs() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = installed[-1] if installed else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def await_start(name: str, process: subprocess.Popen[bytes], is_up: Callable[[], object], log: Path) -> None:
    deadline = time.monotonic() + 120
    while not is_up():
        if process.poll() is not None or time.monotonic() > deadline:
            raise StartError(f"{name} did not start:\n{log.read_text()}")
        time.sleep(0.05)


class Postgres:
    def __init__(self, programs: Path, *, durable: bool = False) -> None:
        self.programs, self.durable = programs, durable
        self.folder = Path(tempfile.mkdtemp(prefix="cockpit-postgres-"))
        self.password, self.port = secrets.token_hex(16), free_port()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Unless it is running. After `halt`, it starts on the data that it had."""
        if self.process and self.process.poll() is None:
            return
        account: dict[str, Any] = {"cwd": self.folder, "env": {"LANG": "C.UTF-8"}}
        if os.geteuid() == 0:  # PostgreSQL will not run as root.
            shutil.chown(self.folder, "nobody")
            account |= {"user": "nobody", "extra_groups": []}
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        options = ["--username=cockpit", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-sync"]
        if not (self.folder / "data").exists():
            made = subprocess.run([self.programs / "initdb", *options, "data"], capture_output=True, **account)
            if made.returncode:
                raise StartError(f"initdb failed:\n{made.stderr.decode(errors='replace')}")
        options = ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--max_connections=400"]
        with (self.folder / "log").open("ab") as log:
            argv = [str(self.programs / "postgres"), "-D", "data", "-p", str(self.port), f"--fsync={self.durable}"]
            self.process = subprocess.Popen([*argv, *options], stdout=log, stderr=log, **account)
        await_start("PostgreSQL", self.process, self._answers, self.folder / "log")

    def halt(self) -> None:
        """As in a crash: the next start recovers from its log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def stop(self) -> None:
        self.halt()
        shutil.rmtree(self.folder)

    def url(self, database: str) -> str:
        return f"postgres://cockpit:{self.password}@127.0.0.1:{self.port}/{database}"

    def query(self, database: str, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql.replace("?", "%s") if parameters else sql, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def create(self, database: str, template: str | None = None) -> None:
        self.query("postgres", f"CREATE DATABASE {database} TEMPLATE {template or 'template0'}")

    def _answers(self) -> bool:
        import psycopg

        with contextlib.suppress(psycopg.OperationalError):
            return bool(self.query("postgres", "SELECT 1"))
        return False


class Redis:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.password = folder, free_port(), secrets.token_hex(16)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        config = self.folder / "redis.conf"  # Other users could read a password in its arguments.
        config.touch(0o600)
        config.write_text(f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass {self.password}\n')
        with (self.folder / "redis.log").open("ab") as log:
            self.process = subprocess.Popen(["redis-server", config], cwd=self.folder, stdout=log, stderr=log)
        await_start("Redis", self.process, self._answers, self.folder / "redis.log")

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait(60)

    def _answers(self) -> bool:
        import redis

        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return bool(client.ping())
        return False
