"""Putting an organization in force on a board, whole or not at all. Everything here runs under the write lock."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.utils import timezone

from kanban.actor import Actor
from kanban.jobs import enqueue_on_each
from kanban.lifecycle.events import record_general, update
from kanban.models import Board, Domain, Layer, Member, Organization, Role
from kanban.organization.blueprint import Blueprint, PlannedRole
from kanban.organization.reader import refusal
from kanban.plans.proposing import NEVER_PICKED
from kanban.setup.engines import PROGRAMS
from profiles.models import EngineName, Profile, Skill, Variable

_BELONG_TO_THE_ENGINE = ("engine", "command", "model")


def apply(board: Board, blueprint: Blueprint, actor: Actor, **source: Any) -> dict[str, list[str]]:
    """`source` are the fields of the organization that say where it was read. Returns the roles that differ."""
    before = {role.profile_id: role for role in Role.objects.filter(organization=board.slug).select_related("domain")}
    profiles = Profile.objects.in_bulk([role.profile for role in blueprint.roles])
    settings = {
        role.profile: _settings(role, profiles.get(role.profile), before.get(role.profile)) for role in blueprint.roles
    }
    if faults := [*_objections(board, blueprint, profiles, settings, source["folder"])]:
        raise refusal(faults)

    facts = {"name": blueprint.name, "description": blueprint.description, "loaded_at": timezone.now(), "fault": ""}
    organization, _ = Organization.objects.update_or_create(board=board, defaults=facts | source)
    organization.roles.all().delete()
    organization.domains.all().delete()
    domains = {
        slug: Domain.objects.create(organization=organization, slug=slug, **fields)
        for slug, fields in blueprint.domains.items()
    }
    roles = {}
    for planned in blueprint.roles:
        name = planned.profile
        role = roles[name] = Role(organization=organization, domain=domains.get(planned.domain or ""), **planned.fields)
        role.settings, role.written_skills = settings[name], [*map(asdict, planned.skills)]
        role.profile = _set_up(profiles.get(name) or Profile(name=name), role, before.get(name))
    Role.objects.bulk_create(roles.values())
    update(board, organized=True, orchestrator_id=blueprint.roles[0].profile)
    if any(role.profile.engine == EngineName.HERMES for role in roles.values()):
        enqueue_on_each("connect_roles", key=board.slug, board=board.slug)
    changes = {
        "added": [name for name in settings if name not in before],
        "changed": [name for name in roles if name in before and _essence(roles[name]) != _essence(before[name])],
        "removed": [name for name in before if name not in settings],
    }
    record_general(board, actor, "organization_loaded", name=blueprint.name, commit=organization.commit, **changes)
    return changes


def _settings(planned: PlannedRole, profile: Profile | None, earlier: Role | None) -> dict[str, Any]:
    """An orchestrator that a founder made, and that the files only name, stays on its own engine."""
    ours = earlier is not None and "engine" in earlier.settings
    if planned.domain is None and planned.engine_is_default and profile and profile.engine and not ours:
        elsewhere = Role.objects.filter(profile=profile, settings__has_key="engine")
        if not elsewhere.exists():
            return {name: value for name, value in planned.settings.items() if name not in _BELONG_TO_THE_ENGINE}
    return planned.settings


def _objections(
    board: Board, blueprint: Blueprint, profiles: dict[str, Profile], settings: dict[str, Any], folder: str
) -> Iterator[str]:
    """To the profiles that the roles would take. `profiles` are those that exist, and `settings` are by name too."""
    teams = dict(Member.objects.filter(profile__in=profiles).values_list("profile", "team"))
    others = Role.objects.filter(profile__in=profiles).exclude(organization=board.slug)
    elsewhere = list(others.exclude(organization__folder=folder))
    for planned in blueprint.roles:
        name, wanted = planned.profile, (settings[planned.profile], [*map(asdict, planned.skills)])
        rivals = (each for each in elsewhere if each.profile_id == name)
        if name == NEVER_PICKED:
            cause = f"The profile {name} is never given work automatically"
        elif name in profiles and profiles[name].user_id:
            cause = f"The profile {name} is a founder's"
        elif name in teams:
            cause = f"The profile {name} belongs to team {teams[name]}"
        elif rival := next((each for each in rivals if (each.settings, each.written_skills) != wanted), None):
            cause = f"The organization of board {rival.organization_id} uses the profile {name} with other settings"
        else:
            continue
        way = "Name another orchestrator" if planned.domain is None else "Give `prefix: NAME` in organization.yaml"
        yield planned.origin.says(f"{cause}. {way}.")


def _set_up(profile: Profile, role: Role, earlier: Role | None) -> Profile:
    """What the files have stopped saying goes back to its default. What they never said stays as a founder set it."""
    stale = set(earlier.settings if earlier else ())
    if role.settings.get("engine", profile.engine) != profile.engine:
        stale |= set(_BELONG_TO_THE_ENGINE)
    blank = Profile()
    for name, value in ({name: getattr(blank, name) for name in stale} | role.settings).items():
        setattr(profile, name, value)
    profile.save()
    for name, value in PROGRAMS[profile.engine].settings_here.items() if profile.engine in PROGRAMS else ():
        Variable.objects.get_or_create(profile=profile, name=name, defaults={"value": value, "secret": False})
    dropped = [skill["name"] for skill in (*(earlier.written_skills if earlier else ()), *role.written_skills)]
    profile.written_skills.filter(name__in=dropped).delete()
    Skill.objects.bulk_create(Skill(profile=profile, **skill) for skill in role.written_skills)
    return profile


def _essence(role: Role) -> str:
    names = ("layer", "title", "description", "cardinality", "locks", "inputs", "outputs", "settings", "written_skills")
    return json.dumps([getattr(role, name) for name in names], sort_keys=True)


def unload(organization: Organization, actor: Actor) -> None:
    """The profiles stay, as they may own cards."""
    board = organization.board
    was_ours = organization.roles.filter(layer=Layer.ORCHESTRATOR, profile=board.orchestrator_id).exists()
    record_general(board, actor, "organization_unloaded", name=organization.name)
    organization.delete()
    update(board, organized=False, **({"orchestrator": None, "auto_decompose": False} if was_ours else {}))
