"""Each operation first plans all of its changes, so that one bad profile leaves every profile as it was."""

import logging
import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cockpit.hermes_setup import chat_tokens, files
from cockpit.hermes_setup.config import Config
from cockpit.hermes_setup.files import PLUGIN, Connection
from cockpit.hermes_setup.shim import real_hermes
from kanban.actor import OWNER
from kanban.errors import NotFoundError, RefusalError
from kanban.flow.execute import execute
from kanban.flow.fields import MAX_LINE
from kanban.flow.people import CreateProfile
from profiles.hermes_home import hermes_root, profile_folder, profile_names, usual_root
from profiles.models import EngineName, Profile

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    text: str = ""  # Empty for the cockpit's own book-keeping.
    apply: Callable[[], object] | None = None  # None for a remark.


def connect(
    names: Sequence[str] = (),
    *,
    program: str = "hermes",
    make_profiles: bool = True,
    chat: bool | None = None,
    stop_dispatcher: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Connects these Hermes profiles, or all of them, and returns lines that say what changed.

    With `chat` left out, a profile that is newly connected gets a token for its chats, and any other stays as it is.
    """
    found = real_hermes(program)
    root = hermes_root(os.environ)
    if not root.is_dir():
        raise NotFoundError(f"Hermes has no folder {root}. Run `hermes setup` first, or set HERMES_HOME.")
    known = profile_names(root)
    if unknown := [name for name in names if name not in known]:
        raise NotFoundError(
            f"Hermes has no profile {unknown[0][:70]!r} in {root}. Choose from: {', '.join(known)}. "
            "`hermes profile create NAME` makes one."
        )

    def plan(name: str) -> list[Step]:
        folder = profile_folder(root, name)
        steps = _plan_connection(name, folder, stop_dispatcher)
        return [*steps, *_plan_profile(name, root, found), *_plan_chat(name, folder, chat)] if make_profiles else steps

    return _carry_out({name: partial(plan, name) for name in names or known}, dry_run)


def is_connected(name: str, folder: Path) -> bool:
    recorded = str(folder) in files.read_connections()
    return recorded and not any(step.text for step in _plan_connection(name, folder, stop_dispatcher=False))


def connect_folder(name: str, folder: Path) -> None:
    """The part of connecting that is in Hermes, for a caller that makes the profile here itself."""
    _carry_out({name: partial(_plan_connection, name, folder, stop_dispatcher=False)}, dry_run=False)


def disconnect_folder(folder: Path) -> None:
    if connection := files.read_connections().get(str(folder)):
        _carry_out({connection.profile: partial(_plan_removal, connection)}, dry_run=False)


def dispatching_profiles() -> list[str]:
    """Those whose gateway would go on working Hermes's own cards. One that Hermes cannot read has no gateway."""
    root, found = hermes_root(os.environ), []
    for name in profile_names(root):
        with suppress(RefusalError, OSError):
            found += [name] if Config.read(profile_folder(root, name) / "config.yaml").dispatches else []
    return found


def disconnect(names: Sequence[str] = (), *, dry_run: bool = False) -> list[str]:
    """Undoes `connect` in Hermes. The profiles here stay, as they may own cards."""
    connections = list(files.read_connections().values())
    connected = dict.fromkeys(each.profile for each in connections)
    if unknown := [name for name in names if name not in connected]:
        raise NotFoundError(f"{unknown[0][:70]!r} is not connected. Connected: {', '.join(connected) or 'nothing'}.")

    def plan(name: str) -> list[Step]:
        return [step for each in connections if each.profile == name for step in _plan_removal(each)]

    return _carry_out({name: partial(plan, name) for name in names or connected}, dry_run)


def refresh_plugins() -> list[str]:
    """Brings installed plugins up to this version, and returns their profiles' names. A fault is only logged."""
    refreshed = []
    try:
        connections = files.read_connections()
    except (RefusalError, OSError) as error:
        logger.warning("Hermes's plugins were not refreshed: %s", error)
        return []
    for connection in connections.values():
        folder = Path(connection.folder)
        try:
            ours = files.plugin_folder(folder).is_dir() and not files.other_cockpit(folder)
            if ours and (outdated := files.outdated_files(folder)):
                _write_all(outdated)
                refreshed.append(connection.profile)
        except OSError as error:
            logger.warning("The plugin of Hermes profile %s was not refreshed: %s", connection.profile, error)
    return refreshed


def _carry_out(planners: dict[str, Callable[[], list[Step]]], dry_run: bool) -> list[str]:
    try:
        plans = {name: plan() for name, plan in planners.items()}
    except (RefusalError, OSError) as error:
        raise RefusalError(f"Nothing was changed. {error}") from None
    lines = []
    for name, steps in plans.items():
        for step in steps:
            try:
                if step.apply and not dry_run:
                    step.apply()
            except OSError as error:
                raise RefusalError(f"Stopped at profile {name}: {error}. Correct that, and run this again.") from None
        lines += [f"{name}:", *([f"  {step.text}" for step in steps if step.text] or ["  already connected"])]
    return lines


def _plan_connection(name: str, folder: Path, stop_dispatcher: bool) -> list[Step]:
    config = Config.read(folder / "config.yaml")
    section = config.granted()
    connection = Connection(name, str(folder), config.section, section, not config.path.exists())
    earlier = files.read_connections().get(str(folder))
    if earlier and section == config.section:
        connection = earlier
    elif earlier:
        connection = replace(connection, dispatch_before=earlier.dispatch_before, dispatch_after=earlier.dispatch_after)
    stopping = []
    if stop_dispatcher and config.dispatches:
        kanban = Config.read(config.path, "kanban", config.text_with(section))
        stopped = kanban.dispatching(False)
        connection = replace(connection, dispatch_before=kanban.section, dispatch_after=stopped)
        text = "switch off Hermes's own dispatcher (kanban.dispatch_in_gateway); restart its gateway, if one runs"
        stopping = [Step(text, _config_writer(kanban, stopped))]
    # Recorded first, so that a connection that was cut short can be undone.
    steps = [Step(apply=lambda: files.write_connections(files.read_connections() | {str(folder): connection}))]
    if outdated := files.outdated_files(folder):
        plugin = files.plugin_folder(folder)
        verb = "update" if plugin.exists() else "install"
        steps.append(Step(f"{verb} the plugin in {plugin}", partial(_write_all, outdated)))
    if other := files.other_cockpit(folder):
        steps.append(Step(f"point `hermes flow` at this cockpit, in place of the one in {other}"))
    if section != config.section:
        text = f"enable {PLUGIN} in {config.path}, and let it replace the kanban tools"
        steps.append(Step(text, _config_writer(config, section)))
    return [*steps, *stopping]


def _plan_chat(name: str, folder: Path, wanted: bool | None) -> list[Step]:
    if wanted is False and files.chat_token_file(folder).exists():
        return [Step("revoke the token of its chats", partial(chat_tokens.revoke, folder))]
    if wanted is None:
        wanted = str(folder) not in files.read_connections()
    if wanted and not chat_tokens.held_by(folder):
        text = "give its chats a token that can create, list, show and comment on cards here (--no-chat does not)"
        return [Step(text, partial(chat_tokens.grant, name, folder))]
    return []


def _plan_profile(name: str, root: Path, program: Path) -> list[Step]:
    existing = Profile.objects.filter(name=name).first()
    if existing and existing.engine == EngineName.HERMES:
        its_root = hermes_root({"HOME": str(usual_root(os.environ).parent)} | existing.environment)
        if its_root != root:
            return [Step(f"the profile {name} here still uses {its_root}: change its HERMES_HOME in the admin site")]
        return []
    if existing and existing.engine:
        return [Step(f"leave the profile {name} here as it is, on the {existing.engine} engine")]
    values = {
        "name": name,
        "engine": EngineName.HERMES.value,
        "command": shlex.quote(str(program)),
        "description": (existing and existing.description) or description_of(profile_folder(root, name)),
        # Otherwise its waiting card would not count as the review, and the work would wait for a founder.
        "reviewer": "reviewer" in re.split("[-_]", name),
        "variables": [] if root == usual_root(os.environ) else [f"HERMES_HOME={root}"],
    }
    text = f"put the profile {name} here to work" if existing else f"make the profile {name} here"
    if existing and existing.user_id:
        text = f"give the founder {name} an agent of their own"
    text += ", as a reviewer" if values["reviewer"] else ""
    return [Step(f"{text}, on the hermes engine", partial(execute, CreateProfile.from_values(values), OWNER))]


def description_of(folder: Path) -> str:
    try:
        description = YAML(typ="safe").load(folder / "profile.yaml")["description"] or ""
    except (OSError, YAMLError, KeyError, TypeError):
        return ""  # Hermes too goes on without one.
    return "".join(filter(str.isprintable, " ".join(str(description).split())))[:MAX_LINE]


def _plan_removal(connection: Connection) -> list[Step]:
    folder = Path(connection.folder)
    forget = partial(_forget, connection)
    steps = _plan_chat(connection.profile, folder, wanted=False)
    if other := files.other_cockpit(folder):
        return [*steps, Step(f"leave the plugin, which now belongs to the cockpit in {other}", forget)]
    config = Config.read(folder / "config.yaml")
    if connection.dispatch_before is not None and not config.dispatches:
        kanban = Config.read(config.path, "kanban")
        as_left = kanban.section.strip() == (connection.dispatch_after or "").strip()
        restored = connection.dispatch_before if as_left else kanban.dispatching(True)
        steps.append(Step("switch Hermes's own dispatcher on again", _config_writer(kanban, restored)))
        config = Config.read(config.path, text=kanban.text_with(restored))
    untouched = config.section.strip() == connection.section_after.strip() and PLUGIN not in connection.section_before
    section = connection.section_before if untouched else config.revoked()
    if connection.made_config and config.path.exists() and not config.text_with(section):
        steps.append(Step(f"remove {config.path}, which held nothing else", config.path.unlink))
    elif section != config.section:
        steps.append(Step(f"take {PLUGIN} out of {config.path}", _config_writer(config, section)))
    if (plugin := files.plugin_folder(folder)).exists():
        steps.append(Step(f"remove {plugin}", partial(_remove_plugin, plugin)))
    return [*steps, Step("forget the connection", forget)]


def _remove_plugin(plugin: Path) -> None:
    if plugin.is_symlink():
        plugin.unlink()
    else:
        shutil.rmtree(plugin)
    if not plugin.parent.is_symlink() and not any(plugin.parent.iterdir()):
        plugin.parent.rmdir()


def _forget(connection: Connection) -> None:
    connections = files.read_connections()
    connections.pop(connection.folder, None)
    files.write_connections(connections)


def _config_writer(config: Config, section: str) -> Callable[[], None]:
    if config.path.exists() and not os.access(config.path, os.W_OK):
        raise RefusalError(f"{config.path} is read-only. Make it writable, and try again.")
    return partial(files.replace_file, config.path, config.text_with(section).encode())


def _write_all(contents: dict[Path, bytes]) -> None:
    for path, content in contents.items():
        files.replace_file(path, content)
