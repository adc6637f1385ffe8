"""Applying a set-up, for the command line and the first-run page alike."""

import os
import subprocess

from cockpit import hermes_setup
from kanban.actor import Actor
from kanban.dispatch.environment import base_environment
from kanban.errors import RefusalError
from kanban.flow.command import Reply
from kanban.flow.execute import execute
from kanban.flow.init import Init
from kanban.setup.engines import PROGRAMS
from profiles.hermes_home import hermes_root, profile_names


def apply_set_up(command: Init, actor: Actor) -> tuple[Reply, list[str]]:
    """With remarks on what it did in Hermes's own folder, which no transaction covers."""
    reply = execute(command, actor)
    return reply, [_connect_hermes(name) for name in reply.data["on_hermes"]]


def _connect_hermes(name: str) -> str:
    try:
        make_and_connect(name, ["hermes"])
    except RefusalError as error:
        return f"Hermes is not connected yet. {error} Then run `cockpit hermes connect {name}`."
    return f"Hermes's profile {name} is connected. `cockpit hermes disconnect {name}` undoes that."


def make_and_connect(name: str, hermes: list[str]) -> None:
    """Cards run in a Hermes profile of their own, so that the user's keeps its memory and its settings."""
    create = [*hermes, "profile", "create", name, "--clone", "--no-alias"]
    try:
        if name not in profile_names(hermes_root(os.environ)):
            environment = base_environment() | PROGRAMS["hermes"].settings_here
            subprocess.run(
                create, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=True
            )
        hermes_setup.connect([name], program=hermes[0], make_profiles=False)
    except (OSError, subprocess.SubprocessError):
        raise RefusalError(f"`{' '.join(create)}` failed. Run it to see why.") from None
