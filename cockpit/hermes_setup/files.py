"""The plugin's files in a Hermes profile, and this cockpit's record of where it put them."""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from cockpit import hermes_plugin
from cockpit.hermes_plugin.chat import SCHEMAS_NAME
from cockpit.hermes_plugin.commands import LINK_NAME
from kanban.actor import chat_of
from kanban.errors import RefusalError
from kanban.flow.tools import offered_to
from kanban.folders import home
from profiles.secrets import digest

PLUGIN = "hermes-cockpit"
RECORD_NAME = "hermes-connections.json"


@dataclass(frozen=True)
class Connection:
    profile: str
    folder: str
    # The `plugins` section of its config.yaml, as connecting found it and as it left it.
    section_before: str
    section_after: str
    made_config: bool
    # Its `kanban` section likewise, if connecting switched Hermes's dispatcher off.
    dispatch_before: str | None = None
    dispatch_after: str | None = None


def read_connections() -> dict[str, Connection]:
    """By folder."""
    record = home() / RECORD_NAME
    try:
        return {each["folder"]: Connection(**each) for each in json.loads(record.read_bytes())}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError) as error:
        raise RefusalError(f"{record} is damaged ({error}). Delete it, and run `cockpit hermes connect`.") from None


def write_connections(connections: dict[str, Connection]) -> None:
    record = home() / RECORD_NAME
    if connections:
        replace_file(record, json.dumps([*map(asdict, connections.values())], indent=2).encode())
    else:
        record.unlink(missing_ok=True)


def plugin_folder(profile_folder: Path) -> Path:
    return profile_folder / "plugins" / PLUGIN


def chat_token_file(profile_folder: Path) -> Path:
    return home() / f"hermes-chat-{digest(str(profile_folder))[:16]}.key"


def outdated_files(profile_folder: Path) -> dict[Path, bytes]:
    """What must be written for the profile to have this version's plugin, linked to this cockpit."""
    source = Path(hermes_plugin.__file__).parent
    files = {path.name: path.read_bytes() for path in (*source.glob("*.py"), source / "plugin.yaml")}
    link = {"python": sys.executable, "data_folder": str(home()), "chat_token": str(chat_token_file(profile_folder))}
    schemas = [tool.definition for tool in offered_to(chat_of(""))]
    files |= {LINK_NAME: json.dumps(link).encode(), SCHEMAS_NAME: json.dumps(schemas).encode()}
    wanted = {plugin_folder(profile_folder) / name: content for name, content in files.items()}
    return {path: content for path, content in wanted.items() if not path.is_file() or path.read_bytes() != content}


def other_cockpit(profile_folder: Path) -> Path | None:
    """The data folder of another cockpit, if that one was the last to connect this profile."""
    try:
        linked = Path(json.loads((plugin_folder(profile_folder) / LINK_NAME).read_bytes())["data_folder"])
    except (OSError, ValueError, KeyError):
        return None
    return linked if linked.is_dir() and not linked.samefile(home()) else None


def replace_file(path: Path, content: bytes) -> None:
    """All at once, through any link, and keeping its permissions."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cockpit-", dir=target.parent) as scratch:
        draft = Path(scratch) / target.name
        draft.touch(0o600)
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
