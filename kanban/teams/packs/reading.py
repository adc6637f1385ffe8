"""From the file that a founder names to a blueprint, by way of its members' files."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from django.utils.text import slugify
from pydantic import ValidationError

from kanban.errors import NotFoundError, RefusalError
from kanban.fetching import fetch
from kanban.flow.fields import MAX_TEXT
from kanban.models import Team
from kanban.teams.packs.archives import MAX_BYTES, Archive, is_archive, read_archive
from kanban.teams.packs.blueprint import Blueprint, Seat
from kanban.teams.packs.schema import AgentPack, Pack, PackMember, TeamPack, malformed, parse
from profiles.models import NAME_PATTERN

LONE_ROLE = "agent"
# With the number that a browser gives a second download.
_ENDINGS = re.compile(r"(\.(hermes|tar|gz|tgz|json)| ?\(\d+\))+$", re.IGNORECASE)


@dataclass
class Reading:
    blueprint: Blueprint
    archives: dict[str, Archive] = field(default_factory=dict)  # By profile.
    notes: list[str] = field(default_factory=list)
    unfetched: list[str] = field(default_factory=list)  # The URLs that need the founder's say.


def read_pack(file: Path, *, download: bool = False, trusted: bool = False) -> Reading:
    reader = _Reader(file, download, trusted)
    found = reader.open(_content_of(file), file.name)
    if isinstance(found, TeamPack):
        blueprint = reader.team(found)
    else:
        seat = reader.seat(found, file.name, LONE_ROLE, "")
        about = seat.persona if seat.origin == "agent pack" else seat.title
        blueprint = Blueprint(
            slug=seat.name, name=seat.label, description=about, topology="pipeline", credits=seat.credits, seats=[seat]
        )
    return Reading(blueprint, reader.archives, reader.notes, reader.unfetched)


class _Reader:
    def __init__(self, file: Path, download: bool, trusted: bool) -> None:
        self.file, self.download, self.trusted = file, download, trusted
        self.archives: dict[str, Archive] = {}
        self.notes: list[str] = []
        self.unfetched: list[str] = []

    def open(self, content: bytes, source: str) -> TeamPack | AgentPack | Archive:
        if len(content) > MAX_BYTES:
            raise malformed(source, f"It is over the limit of {MAX_BYTES // 2**20} MiB.")
        return read_archive(content, source, trusted=self.trusted) if is_archive(content) else parse(content, source)

    def team(self, pack: TeamPack) -> Blueprint:
        seats: list[Seat] = []
        for index, member in enumerate(pack.members):
            seat = self._member(pack, member, f"members[{index}].pack")
            if any(seat.name == other.name for other in seats):
                fault = f"members[{index}].pack: expected a pack of its own, and {seat.name} is already a member."
                raise malformed(self.file.name, fault)
            seats.append(seat)
        self._note_what_is_not_run(pack)
        return Blueprint(
            **pack.profile.model_dump(),
            slug=pack.slug,
            topology=pack.topology.kind,
            handoffs=pack.topology.handoffs,
            memory=[each.content for each in pack.shared.memory],
            skills=pack.skills,
            getting_started=pack.shared.getting_started,
            credits=_credits(pack),
            seats=seats,
        )

    def seat(self, found: AgentPack | Archive, file_name: str, role: str, summary: str) -> Seat:
        place = {"role": role, "summary": summary}
        if isinstance(found, AgentPack):
            self._note_what_is_not_run(found)
            about, memory = found.profile, [each.content for each in found.memory]
            own: dict[str, object] = {
                "label": about.name,
                "title": about.title,
                "persona": about.description,
                "memory": memory,
            }
            own |= {"name": found.slug, "origin": "agent pack", "credits": _credits(found)}
            return Seat.model_validate(place | own | {"skills": found.skills})
        if not (name := _name_of(file_name)):
            raise malformed(file_name, "Its name gives the profile's. Rename it, such as writer.hermes.tar.gz.")
        try:
            skills = found.skills
        except ValidationError:
            raise malformed(file_name, "The name or description of a skill in it holds control codes.") from None
        self.archives[name] = found
        persona, memory = found.text("SOUL.md")[:MAX_TEXT], [found.text("memories/MEMORY.md")[:MAX_TEXT]]
        title = "".join(filter(str.isprintable, " ".join(found.description.split())))
        own = {"name": name, "label": name, "origin": "archive", "title": title, "persona": persona}
        return Seat.model_validate(place | own | {"memory": list(filter(None, memory)), "skills": skills})

    def _member(self, team: TeamPack, member: PackMember, path: str) -> Seat:
        role = member.role.lower()
        if isinstance(member.pack, AgentPack):
            return self.seat(member.pack, "", role, member.summary)
        reference = member.pack.strip().replace("\\", "/")
        is_url = bool(re.match("https?://", reference, re.IGNORECASE))
        try:
            relative = PurePosixPath(unquote(urlsplit(reference).path)).name if is_url else reference
            file = self._find(team.slug, relative, path)
        except (ValueError, OSError) as error:
            raise malformed(self.file.name, f"{path}: expected a path, a slug or a URL ({str(error)[:100]}).") from None
        file_name = PurePosixPath(relative).name
        if not (name := _name_of(file_name)):
            raise malformed(self.file.name, f"{path}: expected a file's name in letters or digits, or a slug.")
        if file or (is_url and self.download):
            content = _content_of(file) if file else _downloaded(reference, path)
            found = self.open(content, f"{file_name} ({path} of {self.file.name})")
            if isinstance(found, TeamPack):
                raise malformed(self.file.name, f"{path}: expected an agent pack or an archive, and found a team pack.")
            return self.seat(found, file_name, role, member.summary)
        self.unfetched += [reference] * is_url
        lack = f"{reference} is not downloaded without --download" if is_url else f"{reference} was not found"
        if earlier := _earlier_seat(team.slug, name):
            self.notes.append(f"{lack}, so {name} keeps what its {earlier.origin} gave before.")
            return earlier.model_copy(update={"role": role, "summary": member.summary})
        self.notes.append(f"{lack}, so {name} is made from its role and summary.")
        persona = f"You are the {role} of the team {team.profile.name}. {member.summary}".strip()
        return Seat(name=name, label=name, role=role, summary=member.summary, origin="role", persona=persona)

    def _find(self, slug: str, relative: str, path: str) -> Path | None:
        """Paths start at the folder that holds teams/ and agents/. A file beside the pack serves too."""
        beside = self.file.parent.resolve()
        top = beside.parent.parent if beside.parent.name == "teams" else beside.parent
        if not any((start / relative).resolve().is_relative_to(top) for start in (top, beside)):
            raise malformed(self.file.name, f"{path}: expected a path inside the packs' folder, and it leads outside.")
        names = [relative, PurePosixPath(relative).name]
        if re.fullmatch(NAME_PATTERN, relative.lower()):
            names = [
                f"{folder}{relative.lower()}{ending}"
                for folder in ("agents/", f"teams/{slug}/", f"{slug}/", "")
                for ending in (".json", ".hermes.tar.gz")
            ]
        places = [start / name for name in names for start in (beside, top) if start == beside or "/" in name]
        itself = self.file.resolve()
        found = (place.resolve() for place in places if place.is_file())
        return next((file for file in found if file.is_relative_to(top) and file != itself), None)

    def _note_what_is_not_run(self, pack: Pack) -> None:
        if parts := [part for part in ("routines", "plugins") if getattr(pack, part)]:
            self.notes.append(f"The {' and '.join(parts)} that {pack.slug} lists are not installed.")


def _content_of(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise NotFoundError(f"There is no file {file}. Give a team pack, an agent pack or a profile archive.")
        with file.open("rb") as opened:
            return opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise RefusalError(f"Cannot read {file}: {error.strerror}.") from None


def _downloaded(url: str, path: str) -> bytes:
    try:
        with fetch(url) as response:
            if len(content := response.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise RefusalError(f"It is over the limit of {MAX_BYTES // 2**20} MiB.")
    except RefusalError as refusal:
        cause = str(refusal).rsplit(". ", 1)[0].rstrip(".")  # Without its advice, which is about attachments.
        raise RefusalError(f"{path}: {cause}. Put the file beside the pack, or leave out --download.") from None
    return content


def _name_of(file_name: str) -> str:
    return slugify(_ENDINGS.sub("", file_name).replace(".", "-"))[:64]


def _credits(pack: Pack) -> dict[str, object]:
    return pack.model_dump(include={"manifest", "category", "tags"}, exclude_defaults=True)


def _earlier_seat(slug: str, name: str) -> Seat | None:
    stored = Team.objects.filter(slug=slug).values_list("blueprint", flat=True).first() or {}
    seats = map(Seat.model_validate, stored.get("seats", []))
    return next((seat for seat in seats if seat.name == name and seat.origin != "role"), None)
