"""All that an install or a set-up would do, worked out before anything is touched."""

import shlex
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from cockpit.teams.hermes_config import Access
from cockpit.teams.hermes_member import HermesMember
from cockpit.teams.journal import content_of, fingerprint
from cockpit.teams.members import Choices, like, plain
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.teams import EngineChoice, InstallTeam, SetUpTeam, find_team
from kanban.models import Board, Team
from kanban.redaction import masker
from kanban.routines.defaults import describe_for
from kanban.storage import team_folders
from kanban.teams import topologies
from kanban.teams.folder import SUBFOLDERS, team_folder
from kanban.teams.packs import rows
from kanban.teams.packs.blueprint import Blueprint, Seat
from kanban.teams.packs.charter import WORK_NOTES, charter
from kanban.teams.packs.comparison import Change, Values, compare
from kanban.teams.packs.readiness import need_of, root_for
from kanban.teams.packs.reading import Reading, read_pack
from kanban.teams.packs.rows import Setting
from kanban.teams.packs.schema import PackSkill
from profiles.hermes_home import lacking_in, model_in, parse_settings, profile_folder
from profiles.models import EngineName, Profile
from profiles.secrets import digest

_ORIGINS = {"agent pack": "its agent pack", "archive": "its archive", "role": "its role and summary"}


@dataclass
class Joiner:
    seat: Seat
    setting: Setting
    skills: list[PackSkill]
    is_new: bool
    is_reset: bool = False  # It is here, and will run otherwise.
    need: str = ""
    hermes: HermesMember | None = None

    @property
    def source(self) -> str:
        return f"made from {_ORIGINS[self.seat.origin]}" if self.is_new else "already here"

    @property
    def runs_on(self) -> str:
        endpoint = self.hermes.endpoint if self.hermes and not self.need else ""
        return f"{self.setting.engine}, at {masker().text(endpoint)}" if endpoint else self.setting.engine


@dataclass
class Proposal:
    reading: Reading
    team: Team | None
    joiners: list[Joiner] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    writes: dict[Path, tuple[bytes | None, bool]] = field(default_factory=dict)  # Each content, and if it is a program.
    files: Values = field(default_factory=dict)

    @property
    def blueprint(self) -> Blueprint:
        return self.reading.blueprint

    @property
    def notes(self) -> list[str]:
        return self.reading.notes

    @property
    def folder(self) -> Path:
        return team_folder(self.blueprint.slug)

    @property
    def topology(self) -> str:
        return topologies.describe(Team(topology=self.blueprint.topology), [seat.role for seat in self.blueprint.seats])

    @property
    def routines(self) -> list[str]:
        return [] if self.team else describe_for([seat.role for seat in self.blueprint.seats])

    @property
    def differences(self) -> list[Change]:
        """A new team and a new member differ in everything, which needs no list."""
        new = {joiner.seat.name for joiner in self.joiners if joiner.is_new}
        changes = [each for each in self.changes if each.key.startswith("member/") or each.key.split("/")[1] not in new]
        return changes if self.team else [each for each in changes if each.action == "keep"]

    @property
    def adjustments(self) -> list[str]:
        """What changes for members who are already here."""
        lines = []
        for joiner in (each for each in self.joiners if not each.is_new):
            name, hermes = joiner.seat.name, joiner.hermes
            if joiner.is_reset or (hermes and hermes.rewrites):
                lines.append(f"Run {name} on {joiner.runs_on}")
            if hermes and hermes.connects:
                lines.append(f"{'Make and connect' if hermes.is_new else 'Connect'} the Hermes profile {name}")
        return lines

    @property
    def changes_nothing(self) -> bool:
        if not self.team or self.changes or self.writes or self.adjustments:
            return False
        whole = all((self.folder / name).is_dir() for name in SUBFOLDERS)
        return whole and self.team.blueprint == self.blueprint.model_dump(mode="json")

    @property
    def unlisted(self) -> str:
        """For an update that has no difference to list."""
        if not self.team or self.changes_nothing or self.differences or self.adjustments:
            return ""
        return "No member, skill or memory changes. The pack's other details are noted, and missing files are made."

    @property
    def mark(self) -> str:
        """Of what the founder is shown, apart from engines, which are theirs to choose."""
        changes = [(each.key, each.action, each.here) for each in self.changes if not each.key.startswith("file/")]
        return digest(repr((self.blueprint.model_dump_json(), changes)))[:24]


def propose(command: EngineChoice, key: str = "") -> Proposal:
    choices = Choices.of(command, key)
    if isinstance(command, InstallTeam):
        reading = read_pack(Path(command.file), download=command.download, trusted=command.trust)
        team, named = Team.objects.filter(slug=reading.blueprint.slug).first(), set()
    else:
        assert isinstance(command, SetUpTeam)
        team = find_team(command.slug)
        reading, named = Reading(_seated(team)), _named(command, team)
        if choices == Choices():
            raise UsageError("Say what to set: --copy-from, --endpoint, --model, --engine or --command.")
    rows.check_room(reading.blueprint)
    team_folders.keep_in_step(reading.blueprint.slug)
    proposal = Proposal(reading, team, changes=rows.changes_for(reading.blueprint, team))
    if not team and Board.objects.filter(slug=reading.blueprint.slug).exists():
        proposal.notes.append(
            f"The board {reading.blueprint.slug} is already here. The team takes it on, with its cards."
        )
    here = Profile.objects.prefetch_related("variables").in_bulk([seat.name for seat in reading.blueprint.seats])
    try:
        for seat in reading.blueprint.seats:
            _add_joiner(proposal, seat, here.get(seat.name), command, choices, named)
        _compare_files(proposal, "folder/", proposal.folder, {"TEAM.md": charter(reading.blueprint).encode()})
    except OSError as error:
        raise RefusalError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not (proposal.folder / "WORK.md").exists():
        proposal.writes[proposal.folder / "WORK.md"] = (WORK_NOTES.encode(), False)
    return proposal


def _seated(team: Team) -> Blueprint:
    """Its stored pack, without members whose profiles were deleted, whom only an install brings back."""
    blueprint = Blueprint.model_validate(team.blueprint)
    seated = set(team.members.values_list("profile", flat=True))
    return blueprint.model_copy(update={"seats": [seat for seat in blueprint.seats if seat.name in seated]})


def _named(command: SetUpTeam, team: Team) -> set[str]:
    members = list(team.members.values_list("profile", flat=True))
    if strangers := [name for name in command.agents if name not in members]:
        raise NotFoundError(f"--agent: {strangers[0]} is not in {team.slug}. Choose from: {', '.join(members)}.")
    return set(command.agents or members)


def _add_joiner(
    proposal: Proposal, seat: Seat, profile: Profile | None, command: EngineChoice, choices: Choices, named: set[str]
) -> None:
    """An install's choices are for members who are new or not set up. The others keep what they run on."""
    now, slug = Setting.of(profile) if profile else None, proposal.blueprint.slug
    chosen = seat.name in named if named else not profile or bool(need_of(profile))
    if not profile and choices == Choices() and (colleague := _colleague(proposal.team)):
        choices = like(colleague)
        proposal.notes.append(f"{seat.name} gets the engine, endpoint and key of {colleague.name}.")
    setting = choices.setting_for(now) if chosen or not now else now
    if not (chosen or named) and choices != Choices() and (choices.access != Access() or _differs(choices, setting)):
        proposal.notes.append(f"{seat.name} keeps what it runs on. `cockpit team set-up {slug}` changes that.")
    joiner = Joiner(seat, setting, proposal.blueprint.skills_of(seat), is_new=not profile)
    if setting.engine == EngineName.HERMES:
        trusted = isinstance(command, InstallTeam) and command.trust
        _add_to_hermes(proposal, joiner, choices.access if chosen else Access(), trusted)
    elif not setting.engine:
        joiner.need = "it has no engine"
    joiner.is_reset = now is not None and joiner.setting != now
    prefix = f"file/{seat.name}/"
    if not any(key.startswith(prefix) for key in proposal.files):
        proposal.files |= _baseline(proposal, prefix)
    proposal.joiners.append(joiner)


def _differs(choices: Choices, setting: Setting) -> bool:
    return choices.engine not in ("", setting.engine) or choices.command not in ("", setting.command)


def _colleague(team: Team | None) -> Profile | None:
    members = team.members.select_related("profile") if team else []
    return next((member.profile for member in members if not need_of(member.profile)), None)


def _add_to_hermes(proposal: Proposal, joiner: Joiner, access: Access, trusted: bool) -> None:
    seat, setting = joiner.seat, joiner.setting
    folder = profile_folder(root_for(plain(setting.variables)), seat.name)
    if not folder.is_dir() and not shutil.which((shlex.split(setting.command) or ["hermes"])[0]):
        if access != Access():
            raise NotFoundError("Hermes is not installed. Give its path with --command, or choose another --engine.")
        joiner.need = "Hermes is not installed"
        return
    archive = proposal.reading.archives.get(seat.name)
    hermes = joiner.hermes = HermesMember.planned(
        seat, folder, setting.command or "hermes", archive, access, trusted=trusted
    )
    # Known here too, so that they are masked in logs and cards.
    secrets = {name: (value, not name.endswith("_URL")) for name, value in hermes.keys.items()}
    joiner.setting = replace(setting, variables=setting.variables | secrets)
    joiner.need = lacking_in(parse_settings(hermes.config), plain(setting.variables) | hermes.variables, setting.model)
    if access.endpoint and not (setting.model or model_in(parse_settings(hermes.config)).get("default")):
        proposal.notes.append(f"{seat.name} names no model, which most endpoints refuse. --model gives one.")
    if hermes.left_out:
        remark = "" if trusted else " --trust imports all but links."
        proposal.notes.append(f"Left out of the archive of {seat.name}: {', '.join(hermes.left_out)[:600]}.{remark}")
    prefix = f"file/{seat.name}/"
    if hermes.is_new:
        proposal.files |= {prefix + path: fingerprint(content) for path, content in hermes.own_files.items()}
    elif _baseline(proposal, prefix) and (archive or seat.origin != "archive"):
        _compare_files(proposal, prefix, folder, hermes.own_files, archive.executable if archive else set())
    elif joiner.is_new:
        proposal.notes.append(f"Hermes already has a profile {seat.name}, which is connected and not replaced.")


def _baseline(proposal: Proposal, prefix: str) -> Values:
    baseline = proposal.team.baseline if proposal.team else {}
    return {key: value for key, value in baseline.items() if key.startswith(prefix)}


def _compare_files(
    proposal: Proposal, prefix: str, folder: Path, given: dict[str, bytes], programs: set[str] | None = None
) -> None:
    base = _baseline(proposal, prefix)
    wanted = {prefix + path: fingerprint(content) for path, content in given.items()}
    here = {key: content_of(folder / key.removeprefix(prefix)) for key in {**base, **wanted}}
    proposal.files |= wanted
    for change in compare(base, {key: fingerprint(content) for key, content in here.items()}, wanted):
        path = change.key.removeprefix(prefix)
        if not (folder / path).resolve().is_relative_to(folder.resolve()):
            change = replace(change, action="keep")  # The founder has linked it to somewhere else.
        if change.action != "keep":
            proposal.writes[folder / path] = (given.get(path), path in (programs or ()))
        proposal.changes.append(replace(change, here=_shown(here[change.key]), wanted=_shown(given.get(path))))


def _shown(content: bytes | None) -> str | None:
    return None if content is None else "" if b"\0" in content else masker().text(content.decode(errors="replace"))
