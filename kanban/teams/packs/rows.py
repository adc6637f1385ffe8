"""A blueprint in the database: the team, its board, and its members' profiles and skills."""

from dataclasses import dataclass, field

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.boards import CreateBoard
from kanban.lifecycle.events import record_general, update
from kanban.models import Board, Member, Team
from kanban.models.team import QA_ROLE, SPEC_ROLE
from kanban.routines import defaults
from kanban.teams import topologies
from kanban.teams.packs.blueprint import Blueprint, paragraphs
from kanban.teams.packs.comparison import Change, Values, compare
from profiles.models import Profile, Skill, Variable

_TEAM_FIELDS = ("name", "description", "topology", "handoffs", "memory")
_PROFILE_FIELDS = ("description", "instructions")
_SEAT_FIELDS = ("role", "summary", "position")
_SKILL_FIELDS = ("description", "content")
_ON_DISK = ("file/", "folder/")
# In a baseline, a member that could not change code before it joined, and so still may not when it leaves.
_HANDS_OFF = "hands-off/"


@dataclass(frozen=True)
class Setting:
    """What a profile runs on."""

    engine: str
    command: str = ""
    model: str = ""
    variables: dict[str, tuple[str, bool]] = field(default_factory=dict, repr=False)  # Each value, and if it is secret.

    @classmethod
    def of(cls, profile: Profile) -> "Setting":
        variables = {each.name: (each.value, each.secret) for each in profile.variables.all()}
        return cls(profile.engine, profile.command, profile.model, variables)


@dataclass(frozen=True)
class Order:
    """What an install stores, once all that lies outside the database is in place."""

    blueprint: Blueprint
    settings: dict[str, Setting]  # For each profile that is new, or is to run otherwise.
    files: Values  # The part of the baseline that is on disk.
    stamp: str = ""


def check_room(blueprint: Blueprint) -> None:
    if Board.objects.filter(slug=blueprint.slug, archived=True).exists():
        slug = blueprint.slug
        raise RefusalError(f"The board {slug} is archived. `cockpit flow restore-board {slug}` brings it back.")
    if person := Profile.objects.filter(name__in=[seat.name for seat in blueprint.seats]).exclude(user=None).first():
        raise RefusalError(f"{person.name} is a founder, and cannot be a member. Rename that member's pack.")


def wanted_by(blueprint: Blueprint) -> Values:
    values: Values = {f"team/{name}": getattr(blueprint, name) for name in _TEAM_FIELDS}
    values["team/memory"] = paragraphs(blueprint.memory)
    for position, seat in enumerate(blueprint.seats):
        values[f"member/{seat.name}"] = [seat.role, seat.summary, position]
        values |= {f"profile/{seat.name}/{name}": getattr(seat, name) for name in _PROFILE_FIELDS}
        for skill in blueprint.skills_of(seat):
            values[f"skill/{seat.name}/{skill.name}"] = [_as_typed(skill.description), _as_typed(skill.content)]
    return {key: value for key, value in values.items() if value}


def changes_for(blueprint: Blueprint, team: Team | None) -> list[Change]:
    names = {seat.name for seat in blueprint.seats}
    here = _held_by(team, names)
    baseline = team.baseline if team else {}
    base = {key: value for key, value in baseline.items() if not key.startswith((*_ON_DISK, _HANDS_OFF))}
    shared = {skill["name"] for skill in (team.blueprint.get("skills", []) if team else [])}
    for key in list(base):
        kind, name, *rest = key.split("/", 2)
        # A member whose profile was deleted is made anew. One who leaves keeps all but the team's skills.
        deleted = f"member/{name}" not in here
        own = kind == "profile" or (kind == "skill" and rest[0] not in shared)
        if kind != "team" and (deleted or (name not in names and own)):
            del base[key]
    others = Team.objects.exclude(slug=blueprint.slug).values_list("baseline", flat=True)
    needed = {key for other in others for key in other if key.startswith(("skill/", "profile/"))}
    changes = compare(base, here, wanted_by(blueprint))
    return [change for change in changes if change.action != "remove" or change.key not in needed]


def store(order: Order, actor: Actor) -> Team:
    blueprint = order.blueprint
    check_room(blueprint)
    earlier = Team.objects.filter(slug=blueprint.slug).first()
    changes = changes_for(blueprint, earlier)
    about = blueprint.title or blueprint.description
    CreateBoard(slug=blueprint.slug, name=blueprint.name, description=about).run(actor)
    team = earlier or Team.objects.create(slug=blueprint.slug, board_id=blueprint.slug)
    had_qa, bound = team.members.filter(role=QA_ROLE).exists(), _kept_from_code()
    hands_off = Profile.objects.filter(name__in=[seat.name for seat in blueprint.seats], changes_code=False)
    own = {_HANDS_OFF + profile.name: True for profile in hands_off.exclude(name__in=bound)}
    for name, setting in order.settings.items():
        _set_engine(name, setting, actor)
    _apply(team, [change for change in changes if change.action != "keep"])
    baseline = wanted_by(blueprint) | order.files | own
    update(team, blueprint=blueprint.model_dump(mode="json"), baseline=baseline, stamp=order.stamp)
    _let_change_code(bound)
    topologies.set_up(team)
    # Only when QA comes or goes, so that a routine which a founder deleted stays deleted.
    if not had_qa:
        defaults.install_for(team, actor)
    elif not team.members.filter(role=QA_ROLE).exists():
        defaults.remove_for(team)
    record_general(team.board, actor, "team_changed" if earlier else "team_installed")
    return team


def remove(team: Team, actor: Actor) -> None:
    """The team's rules and its shared skills go. Its board, cards, profiles and folder stay."""
    nothing = Blueprint(slug=team.slug, name=team.name, seats=[])
    changes = changes_for(nothing, team)
    _apply(team, [change for change in changes if change.action == "remove" and change.key.startswith("skill/")])
    defaults.remove_for(team)
    record_general(team.board, actor, "team_removed")
    bound = _kept_from_code()
    update(team.board, crewed=False)
    team.delete()
    _let_change_code(bound)


def _kept_from_code() -> set[str]:
    """Those who are so only because of their seats."""
    seats = Member.objects.filter(role__in=(SPEC_ROLE, QA_ROLE), team__members__role=QA_ROLE)
    return {name for name, held in seats.values_list("profile", "team__baseline") if _HANDS_OFF + name not in held}


def _let_change_code(bound_before: set[str]) -> None:
    Profile.objects.filter(name__in=bound_before - _kept_from_code()).update(changes_code=True)


def _held_by(team: Team | None, names: set[str]) -> Values:
    values: Values = {f"team/{name}": getattr(team, name) for name in _TEAM_FIELDS} if team else {}
    members = list(team.members.all()) if team else []
    values |= {f"member/{each.profile_id}": [each.role, each.summary, each.position] for each in members}
    everyone = names | {each.profile_id for each in members}
    for profile in Profile.objects.filter(name__in=everyone).prefetch_related("written_skills"):
        values |= {f"profile/{profile.name}/{name}": _as_typed(getattr(profile, name)) for name in _PROFILE_FIELDS}
        for skill in profile.written_skills.all():
            values[f"skill/{profile.name}/{skill.name}"] = [_as_typed(skill.description), _as_typed(skill.content)]
    return {key: value for key, value in values.items() if value}


def _as_typed(text: str) -> str:
    """Saving a form changes line ends and outer spaces, which is no edit."""
    return text.replace("\r\n", "\n").strip()


def _set_engine(name: str, setting: Setting, actor: Actor) -> None:
    fields = {"engine": setting.engine, "command": setting.command, "model": setting.model}
    profile, created = Profile.objects.update_or_create(name=name, defaults=fields)
    profile.variables.all().delete()
    Variable.objects.bulk_create(
        Variable(profile=profile, name=variable, value=value, secret=secret)
        for variable, (value, secret) in setting.variables.items()
    )
    if created:
        record_general(None, actor, "profile_created", name=name)


def _apply(team: Team, changes: list[Change]) -> None:
    members, skills = [], []
    for change in changes:
        value = change.wanted
        match change.key.split("/", 2):
            case ["team", name]:
                update(team, **{name: value or ([] if name == "handoffs" else "")})
            case ["profile", profile, name]:
                Profile.objects.filter(name=profile).update(**{name: value or ""})
            case ["member", profile] if value:
                members.append(Member(team=team, profile_id=profile, **dict(zip(_SEAT_FIELDS, value, strict=True))))
            case ["member", profile]:
                team.members.filter(profile=profile).delete()
            case ["skill", profile, name] if value:
                skills.append(Skill(profile_id=profile, name=name, **dict(zip(_SKILL_FIELDS, value, strict=True))))
            case ["skill", profile, name]:
                Skill.objects.filter(profile=profile, name=name).delete()
    Member.objects.bulk_create(
        members, update_conflicts=True, unique_fields=["team", "profile"], update_fields=_SEAT_FIELDS
    )
    Skill.objects.bulk_create(
        skills, update_conflicts=True, unique_fields=["profile", "name"], update_fields=_SKILL_FIELDS
    )
