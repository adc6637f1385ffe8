"""What each member will run on, from the founder's choices and from what is already here."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cockpit.hermes_setup.shim import real_hermes
from cockpit.teams.hermes_config import Access
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.teams import EngineChoice
from kanban.teams.packs.readiness import need_of, root_for
from kanban.teams.packs.rows import Setting
from profiles.hermes_home import (
    hermes_root,
    lacking_in,
    profile_folder,
    profile_names,
    read_settings,
    read_variables,
)
from profiles.models import EngineName, Profile

# The variables in which an engine looks for an endpoint and a key. Hermes has files for them.
_VARIABLES = {
    EngineName.CLAUDE.value: ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    EngineName.CODEX.value: ("", "CODEX_API_KEY"),
    EngineName.AGY.value: ("", ""),
    EngineName.COMMAND.value: ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
}
_MAX_KEY = 4000


@dataclass(frozen=True)
class Choices:
    engine: str = ""
    command: str = ""
    source: str = ""
    copied: Setting | None = None
    access: Access = field(default_factory=Access)

    @classmethod
    def of(cls, command: EngineChoice, key: str) -> Self:
        if len(key) > _MAX_KEY or not (key.isascii() and key.isprintable()) or {" ", "'", "\\"} & set(key):
            raise UsageError("The key holds characters that no key has. Copy it again.")
        copied, folder = _source(command.copy_from) if command.copy_from else (None, None)
        engine = command.engine or (copied.engine if copied else _engine_of(command.command))
        if copied and copied.engine != engine:
            raise UsageError(f"--copy-from: {command.copy_from} runs on {copied.engine}, not {engine}. Name another.")
        access = Access(folder, command.endpoint, command.model, key)
        return cls(engine, command.command, command.copy_from or "", copied, access)

    def setting_for(self, now: Setting | None) -> Setting:
        engine = self.engine or (now and now.engine) or EngineName.HERMES.value
        same = now if now and now.engine == engine else None
        start = self.copied or same or Setting(engine)
        variables = (now.variables if now else {}) | {
            name: value for name, value in start.variables.items() if name != "HERMES_HOME"
        }
        command = self.command or start.command or (same.command if same else "")
        if engine == EngineName.HERMES:
            if self.access.key and not self.access.endpoint:
                raise UsageError("A key needs the endpoint that it is for. Give --endpoint too.")
            if not same and (root := hermes_root(os.environ)) != root_for(plain(variables)):
                variables["HERMES_HOME"] = (str(root), False)
            return Setting(engine, self._hermes(command), "" if self.access.model else start.model, variables)
        if engine == EngineName.COMMAND and not command:
            raise UsageError("The command engine needs a program to run. Give it with --command 'ARGV'.")
        return Setting(engine, command, self.access.model or start.model, self._with_access(engine, variables))

    def _hermes(self, command: str) -> str:
        program, *arguments = shlex.split(command) or ["hermes"]
        try:
            return shlex.join([str(real_hermes(program)), *arguments])
        except NotFoundError:
            if self.engine:
                raise NotFoundError(
                    f"There is no program {program}. Install Hermes Agent, give its path with --command, "
                    "or choose another --engine."
                ) from None
            return command

    def _with_access(self, engine: str, variables: dict[str, tuple[str, bool]]) -> dict[str, tuple[str, bool]]:
        (for_endpoint, for_key), endpoint, key = _VARIABLES[engine], self.access.endpoint, self.access.key
        if (endpoint and not for_endpoint) or (key and not for_key):
            noun = "endpoint" if endpoint else "key"
            raise UsageError(f"{engine} takes its {noun} from its own settings. Set it there, and leave it out here.")
        if endpoint and plain(variables).get(for_endpoint) != endpoint:
            variables.pop(for_key, None)  # It was for another endpoint.
            variables[for_endpoint] = (endpoint, False)
        return variables | ({for_key: (key, True)} if key else {})


def like(profile: Profile) -> Choices:
    """For a member who joins a team that is already set up."""
    copied, folder = _source(profile.name)
    return Choices(source=profile.name, engine=copied.engine, copied=copied, access=Access(folder))


def plain(variables: dict[str, tuple[str, bool]]) -> dict[str, str]:
    return {name: value for name, (value, _) in variables.items()}


def _engine_of(command: str) -> str:
    words = shlex.split(command)
    if not words:
        return ""
    return Path(words[0]).name if Path(words[0]).name in EngineName.values else EngineName.COMMAND.value


def _source(name: str) -> tuple[Setting, Path | None]:
    """A profile here, or one that only Hermes has."""
    profile, root = Profile.objects.filter(name=name).exclude(engine="").first(), hermes_root(os.environ)
    if profile:
        setting, need, root = Setting.of(profile), need_of(profile), root_for(profile.environment)
    elif root.is_dir() and name in profile_names(root):
        folder = profile_folder(root, name)
        setting, need = Setting(EngineName.HERMES.value), lacking_in(read_settings(folder), read_variables(folder))
    else:
        raise NotFoundError(
            f"--copy-from: there is no agent {name}. Choose from: {', '.join(sources()) or 'none yet'}."
        )
    folder = profile_folder(root, name)
    if setting.engine == EngineName.HERMES and not (need or read_settings(folder).get("model")):
        need = "it has no model"
    if need:
        raise RefusalError(f"--copy-from: {name} needs set-up itself, as {need}. Name another profile.")
    return setting, folder if setting.engine == EngineName.HERMES else None


def sources() -> list[str]:
    """The profiles that can be copied from."""
    here = {each.name: need_of(each) for each in Profile.objects.exclude(engine="").prefetch_related("variables")}
    root = hermes_root(os.environ)
    for name in profile_names(root):
        settings = read_settings(folder := profile_folder(root, name))
        if settings.get("model"):
            here.setdefault(name, lacking_in(settings, read_variables(folder)))
    return sorted(name for name, need in here.items() if not need)
