"""A member's profile in Hermes: what must change there, and changing it."""

import json
import os
import shlex
import site
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from cockpit.hermes_setup.connecting import is_connected
from cockpit.teams.hermes_config import BLANK, Access, given_access, made_inert
from cockpit.teams.journal import Journal, content_of
from kanban.errors import RefusalError
from kanban.teams.packs.archives import CONFIG, Archive
from kanban.teams.packs.blueprint import Seat
from profiles.hermes_home import RESERVED_NAMES, model_in, parse_settings, parse_variables

_IMPORT_SECONDS = 300
_SECRETS = ".env"


@dataclass
class HermesMember:
    name: str
    folder: Path
    command: str
    archive: Archive | None
    own_files: dict[str, bytes]  # What the pack gives it, without its settings.
    is_new: bool
    config: str
    dotenv: str
    keys: dict[str, str] = field(default_factory=dict, repr=False)
    rewrites: dict[str, bytes] = field(default_factory=dict, repr=False)
    left_out: list[str] = field(default_factory=list)
    connects: bool = True

    @classmethod
    def planned(
        cls, seat: Seat, folder: Path, command: str, archive: Archive | None, access: Access, *, trusted: bool
    ) -> "HermesMember":
        if seat.name in RESERVED_NAMES:
            raise RefusalError(f"Hermes keeps the name {seat.name} for itself. Rename that member's pack or archive.")
        is_new = not folder.is_dir()
        if not is_new and _tombstone(folder).exists():
            raise RefusalError(f"{folder} is what a deleted Hermes profile left. Move it away, and try again.")
        given = archive.files if archive else _files_for(seat)
        own = {path: content for path, content in given.items() if path not in (CONFIG, _SECRETS)}
        config, dotenv = _text_of(folder / CONFIG), _text_of(folder / _SECRETS)
        member = cls(seat.name, folder, command, archive, own, is_new, config, dotenv)
        if is_new:
            member._start_from(archive or Archive(), trusted)
        member.config, member.dotenv, member.keys = given_access(folder, member.config, member.dotenv, access)
        texts = {CONFIG: (config, member.config), _SECRETS: (dotenv, member.dotenv)}
        member.rewrites = {path: after.encode() for path, (before, after) in texts.items() if before != after}
        member.connects = is_new or not is_connected(seat.name, folder)
        return member

    @property
    def variables(self) -> dict[str, str]:
        return parse_variables(self.dotenv)

    @property
    def endpoint(self) -> str:
        model = model_in(parse_settings(self.config))
        return str(model.get("base_url") or model.get("provider") or "")

    def carry_out(self, journal: Journal) -> None:
        if self.is_new:
            scratch = journal.scratch(self.folder.parent.parent)
            staged = scratch / ".hermes" / "profiles" / self.name
            if self.archive:
                self._import(self.archive, scratch, staged, journal.lock)
            else:
                staged.mkdir(0o700, parents=True)
                for path, content in self.own_files.items():
                    (staged / path).write_bytes(content)
            journal.write(_tombstone(self.folder), None)
            journal.place_profile(staged, self.folder)
        for path, content in self.rewrites.items():
            journal.write(self.folder / path, content)
        journal.connect(self.name, self.folder)

    def _start_from(self, archive: Archive, trusted: bool) -> None:
        self.config, self.dotenv = f"{archive.text(CONFIG)}\n", archive.text(_SECRETS)
        self.left_out = sorted(archive.left_out)
        if not trusted:
            self.config, settings = made_inert(self.config, f"{CONFIG} in the archive of {self.name}")
            self.left_out += [f"the setting {name}" for name in settings]
        if "model" not in parse_settings(self.config):
            self.config = BLANK + self.config.lstrip()

    def _import(self, archive: Archive, scratch: Path, staged: Path, lock: int) -> None:
        """Into a scratch home, so that the profile appears whole, and Hermes adds no launcher to the founder's PATH."""
        file = scratch / f"{self.name}.tar.gz"
        file.write_bytes(replace(archive, files=self.own_files).packed(self.name))
        environment = {name: os.environ[name] for name in ("PATH", "LANG", "LC_ALL") if name in os.environ}
        environment |= {"HOME": str(scratch), "TMPDIR": str(scratch), "PYTHONUSERBASE": site.getuserbase()}
        argv = [*shlex.split(self.command), "profile", "import", str(file), "--name", self.name]
        try:
            done = subprocess.run(
                argv,
                env=environment,
                cwd=scratch,
                input="",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_IMPORT_SECONDS,
                pass_fds=[lock],
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise RefusalError(f"Hermes took over {_IMPORT_SECONDS} seconds to import {self.name}.") from None
        if done.returncode or not staged.is_dir():
            said = (done.stdout + done.stderr).strip()[-500:] or f"it exited with status {done.returncode}"
            raise RefusalError(f"Hermes could not import {self.name}: {said}")


def _files_for(seat: Seat) -> dict[str, bytes]:
    """Its instructions and skills reach each run from the cockpit."""
    about = f"description: {json.dumps(seat.description, ensure_ascii=False)}\ndescription_auto: false\n"
    return {"SOUL.md": f"You are {seat.label}. {seat.description}\n".encode(), "profile.yaml": about.encode()}


def _tombstone(folder: Path) -> Path:
    return folder.parent / ".deleted" / folder.name


def _text_of(file: Path) -> str:
    try:
        return (content_of(file) or b"").decode()
    except UnicodeDecodeError:
        raise RefusalError(f"{file} is not UTF-8 text. Save it as UTF-8, and try again.") from None
