"""Connecting an organization's Hermes profiles, and saying what still keeps its roles from running."""

import fcntl
import logging
import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from cockpit.hermes_setup import files
from cockpit.review.setting_up import make_and_connect
from kanban.errors import RefusalError
from kanban.folders import home
from kanban.models import Board
from profiles.capabilities.programs import browser_lacks
from profiles.hermes_home import hermes_root, profile_folder, read_settings
from profiles.models import EngineName, Profile

logger = logging.getLogger(__name__)


def connect_hermes(board: str) -> list[str]:
    """Returns why a profile could not be connected. It stops at the first fault."""
    # `org load` does this for whoever waits at the terminal, and the dispatcher for every other way in.
    with (home() / "connecting.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for profile in Profile.objects.filter(roles__organization=board, engine=EngineName.HERMES):
            if _is_connected(profile) or not (_is_installed(profile) and hermes_root(os.environ).is_dir()):
                continue
            try:
                make_and_connect(profile.name, profile.argv or [profile.engine])
            except RefusalError as error:
                return [f"{profile.name} could not be connected to Hermes. {error}"]
    return []


def connect_unattended(board: str) -> None:
    """The organization's page shows what is left."""
    for failure in connect_hermes(board):
        logger.warning("%s", failure)


def missing(board: Board) -> list[str]:
    """Sentences that each name the way forward. Among several machines, the programs are the workers' concern."""
    needed_by = defaultdict(list)
    for profile in [] if settings.COCKPIT_CLUSTER else Profile.objects.filter(roles__organization=board.slug):
        for lack in _lacks(profile, board):
            needed_by[lack].append(profile.name)
    found = [f"{', '.join(names)}: {lack}" for lack, names in needed_by.items()]
    if not board.repository:
        way = f"`cockpit flow set-board {board.slug} --repository PATH`"
        found.append(f"The board has no repository, so tickets get no worktree. Give it one with {way}.")
    return found


def _lacks(profile: Profile, board: Board) -> Iterator[str]:
    flags = (word for name, value in sorted(board.organization.overrides.items()) for word in (f"--{name}", value))
    again = f"`{shlex.join(['cockpit', 'org', 'load', board.organization.folder, '--board', board.slug, *flags])}`"
    if "browser" in profile.capabilities and (lack := browser_lacks(dict(os.environ) | profile.environment)):
        yield " ".join(lack)
    if not profile.engine:
        yield f"the profile has no engine. Run {again}."
    elif not _is_installed(profile):
        yield f"the program {_program(profile)} was not found. Install it, or choose another engine, and run {again}."
    elif profile.engine != EngineName.HERMES:
        return
    elif not hermes_root(os.environ).is_dir():
        yield f"Hermes is not set up. Run `hermes setup`, and then {again}."
    elif not _is_connected(profile):
        yield f"not connected to Hermes. Run {again}."
    else:
        folder = _folder(profile)
        if not (profile.model or read_settings(folder).get("model")):
            yield "Hermes has no model for the profile. Choose one with `hermes -p PROFILE model`."
        for skill in profile.skills:
            if not any(path.parent.name == skill.rpartition("/")[2] for path in folder.glob("skills/**/SKILL.md")):
                yield f"the skill {skill} was not found. Install it in Hermes, or write skills/{skill}/SKILL.md."


def _program(profile: Profile) -> str:
    return next(iter(profile.argv), profile.engine)


def _is_installed(profile: Profile) -> bool:
    """A relative path starts in a run's workspace, which does not exist yet."""
    program = _program(profile)
    return ("/" in program and not program.startswith("/")) or bool(shutil.which(program))


def _folder(profile: Profile) -> Path:
    return profile_folder(hermes_root(dict(os.environ) | profile.environment), profile.name)


def _is_connected(profile: Profile) -> bool:
    folder = _folder(profile)
    try:
        known = str(folder) in files.read_connections()
        return known and files.plugin_folder(folder).is_dir() and not files.other_cockpit(folder)
    except (RefusalError, OSError):
        return False
