"""Whether a member still needs setting up. It is worked out afresh each time, so any way of mending it counts."""

import os
from collections.abc import Iterator
from pathlib import Path

from django.db.models import Exists, OuterRef, Q

from kanban.dispatch.holds import Hold
from kanban.models import Member, Resume, Scope
from kanban.prepared import prepared
from profiles.hermes_home import hermes_root, lacking_in, profile_folder, read_settings, read_variables
from profiles.models import EngineName, Profile

# The profiles that may have a placeholder.
HERMES_MEMBERS = Q(Exists(Member.objects.filter(profile=OuterRef("pk"))), engine=EngineName.HERMES)

_seats = prepared(
    lambda: Member.objects.filter(profile__engine=EngineName.HERMES).values_list(
        "profile", "team", "profile__variables__name", "profile__variables__value"
    )
)


def root_for(variables: dict[str, str]) -> Path:
    """Of Hermes, as a run with these variables finds it."""
    return hermes_root({"HOME": os.environ.get("HOME", "")} | variables)


def need_of(profile: Profile) -> str:
    """What it lacks, or nothing."""
    if profile.engine != EngineName.HERMES:
        return "" if profile.engine else "it has no engine"
    return _need(profile.name, profile.model, profile.environment)


def advice(name: str, need: str, slug: str) -> str:
    return f"{name} needs set-up: {need}. Use `cockpit team set-up {slug}`, or Set up on the team's page."


def holds(profiles: list[Profile]) -> Iterator[Hold]:
    """`profiles` include all of `HERMES_MEMBERS`."""
    models = {profile.name: profile.model for profile in profiles if profile.engine == EngineName.HERMES}
    teams: dict[str, str] = {}
    variables: dict[str, dict[str, str]] = {}
    for name, slug, variable, value in _seats() if models else []:
        teams[name] = slug
        variables.setdefault(name, {}).update({variable: value} if variable else {})
    for name, slug in teams.items():
        if need := _need(name, models.get(name, ""), variables[name]):
            cards = Q(assignee=name, resume=Resume.WORK)
            yield Hold(cards, advice(name, need, slug), endless=True, plans=(Scope.PROFILE, name))


def _need(name: str, model: str, variables: dict[str, str]) -> str:
    folder = profile_folder(root_for(variables), name)
    if not os.path.isdir(folder):  # noqa: PTH112  Unlike Path's, it never raises.
        return "Hermes has no profile of that name"
    return lacking_in(read_settings(folder), variables | read_variables(folder), model)
