"""The layout of the data folder."""

import contextlib
import os
import secrets
import tempfile
from functools import cache
from pathlib import Path

from django.conf import settings

DEFAULT_PORT = 8470


def home() -> Path:
    return Path(settings.COCKPIT_HOME)


def runs_root() -> Path:
    return home() / "runs"


def run_folder(run_id: int) -> Path:
    return runs_root() / str(run_id)


def workspaces_root() -> Path:
    return home() / "workspaces"


def secret_in(path: Path) -> str:
    """The random text in a private file, made on first use. Processes that race all get the same one."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text()


def machine_id() -> str:
    return _machine_id(home())


@cache
def _machine_id(folder: Path) -> str:
    return secret_in(folder / "machine-id")[:16]


def address_file() -> Path:
    """Holds the address that the server last listened on."""
    return home() / "address"


def public_url() -> str:
    """Where people reach the cockpit."""
    last = address_file().read_text() if address_file().exists() else f"http://127.0.0.1:{DEFAULT_PORT}"
    return str(settings.COCKPIT_URL or last).rstrip("/")
