"""Putting an organization on a board, in process or on a real cockpit."""

import shutil
import textwrap
from pathlib import Path

from tests.support.cockpit import Cockpit

EXAMPLE = Path(__file__).parents[2] / "examples" / "organization"


def load(target, folder=EXAMPLE, *, slug="main", engine="command", command="agent"):
    """Onto the `board` fixture or a `cockpit`, whose board must exist. `engine=None` keeps the files' own."""
    if isinstance(target, Cockpit):
        flags = ["--engine", engine, *(["--command", command] if command else [])] if engine else []
        return target.json("org", "load", folder, "--board", slug, *flags)
    chosen = {"engine": engine, "command": command} if engine else {}
    reply = target.do("load-organization", folder=str(folder), board=slug, **chosen)
    target.board.refresh_from_db()
    return reply.data


def write_organization(folder, changes=None):
    """The example, if the folder has no organization yet, with these files written. None removes a file or folder."""
    if not (folder / "organization.yaml").exists():
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    for name, content in (changes or {}).items():
        path = folder / name
        if content is None:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return folder


def role_file(profile):
    domain, _, role = profile.partition("-")
    return f"domains/{domain}/roles/{role}/role.yaml"
