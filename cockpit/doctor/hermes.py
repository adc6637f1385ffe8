"""The plugin in each Hermes profile, and whether Hermes still dispatches cards itself. Only its files are read."""

import contextlib
import os
import shlex
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from cockpit.doctor.findings import Finding, fault, ok, warning
from cockpit.hermes_setup import files
from cockpit.hermes_setup.config import Config
from kanban.dispatch.environment import base_environment
from kanban.errors import RefusalError
from kanban.models import Card
from profiles.hermes_home import hermes_root, profile_folder, profile_names, usual_root
from profiles.models import EngineName, Profile

_MAX_COMPARED = 900


def plugin() -> Iterator[Finding]:
    try:
        places = _places()
    except RefusalError as refusal:
        yield fault("The record of connected profiles cannot be read.", str(refusal))
        return
    for root, name in places:
        folder = profile_folder(root, name)
        connect = f"`{_prefix(root)}cockpit hermes connect {name}`"
        if not folder.is_dir():
            fix = f"Run `{_prefix(root)}hermes profile create {name}` and then {connect}, or hand its cards to another."
            yield fault(f"Hermes has no profile {name} in {root}.", fix)
        elif not files.plugin_folder(folder).is_dir():
            yield fault(f"{name} does not have the plugin.", f"Run {connect}.")
        elif other := files.other_cockpit(folder):
            yield warning(f"In {name}, `hermes flow` reaches the cockpit in {other}.", f"Run {connect}.")
        elif files.outdated_files(folder):
            yield warning(f"The plugin of {name} is out of date.", f"Run {connect}.")
        if files.plugin_folder(folder).is_dir():
            yield _grant(name, folder / "config.yaml", connect)


def _grant(name: str, path: Path, connect: str) -> Finding:
    try:
        config = Config.read(path)
        granted = config.granted() == config.section
    except RefusalError:
        # Its message may quote the file, which may hold keys.
        return fault(f"{path} is not valid.", f"Correct it. {connect} names the line.")
    if not granted:
        return fault(f"In {name}, the plugin is off or may not replace the kanban tools.", f"Run {connect}.")
    return ok(f"{name} has the plugin, and lets it replace the kanban tools.")


def dispatcher() -> Iterator[Finding]:
    connected = {root for root, _ in _places()}
    for root in sorted(connected | {hermes_root(os.environ)}):
        # The gateway of any profile dispatches the boards that they all share.
        names = [name for name in profile_names(root) if _dispatches(profile_folder(root, name))]
        commands = [f"`{_prefix(root)}hermes -p {name} config set kanban.dispatch_in_gateway false`" for name in names]
        fix = f"Run {', '.join(commands)}, and restart Hermes's gateway."
        if names and (twin := _card_on_both_boards(root)):
            yield fault(f"Two dispatchers: Hermes's own is on, and would also work its copy of {twin}.", fix)
        elif names and root in connected:
            text = f"It is on in {', '.join(names)}, so a card on Hermes's own board would run outside this cockpit."
            yield warning(text, fix)


def _places() -> list[tuple[Path, str]]:
    """The root and name of each Hermes profile that runs cards, or was connected."""
    profiles = Profile.objects.filter(engine=EngineName.HERMES).prefetch_related("variables")
    places = [(hermes_root(base_environment() | profile.environment), profile.name) for profile in profiles]
    for connection in files.read_connections().values():
        if Path(connection.folder).is_dir():
            places.append((hermes_root(base_environment() | {"HERMES_HOME": connection.folder}), connection.profile))
    return list(dict.fromkeys(places))


def _prefix(root: Path) -> str:
    return "" if root == usual_root(os.environ) else f"HERMES_HOME={shlex.quote(str(root))} "


def _dispatches(folder: Path) -> bool:
    try:
        return Config.read(folder / "config.yaml").dispatches
    except (RefusalError, OSError):
        return True  # Hermes then goes by its defaults.


def _card_on_both_boards(root: Path) -> str | None:
    for file in [*root.glob("kanban.db"), *root.glob("kanban/boards/*/kanban.db")]:
        # Without a log beside it, a plain read would make one there.
        mode = "mode=ro" if file.with_name("kanban.db-wal").exists() else "immutable=1"
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{file.as_uri()}?{mode}", 2, uri=True)) as theirs,
        ):
            queued = "SELECT id FROM tasks WHERE status IN ('todo', 'ready', 'running', 'review', 'scheduled') LIMIT ?"
            ids = [row[0] for row in theirs.execute(queued, [_MAX_COMPARED])]
            if twin := Card.objects.filter(id__in=ids).values_list("id", flat=True).first():
                return twin
    return None
