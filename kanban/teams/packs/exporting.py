"""A team as it is now, as one team pack with its members' packs inside."""

from typing import Any

from kanban.models import Member, Team
from kanban.redaction import masker, redact
from kanban.teams.packs.blueprint import Blueprint, Seat, paragraphs
from kanban.teams.packs.schema import AGENT_FORMAT, TEAM_FORMAT

_VERSION = "0.1"


def pack_of(team: Team) -> dict[str, Any]:
    """It has no engine, endpoint or variable, and any secret that was written into its text is masked."""
    blueprint = Blueprint.model_validate({"slug": team.slug, "name": team.name, "seats": []} | team.blueprint)
    members = list(team.members.select_related("profile").prefetch_related("profile__written_skills"))
    seats = {seat.name: seat for seat in blueprint.seats}
    skills = [_skills(member) for member in members]
    # One that a founder changed for a single member has become each member's own.
    first = {skill["name"]: skill for skill in skills[0]} if skills else {}
    candidates = [first[skill.name] for skill in blueprint.skills if skill.name in first]
    shared = [skill for skill in candidates if all(skill in own for own in skills)]
    memory = blueprint.memory if paragraphs(blueprint.memory) == team.memory else [team.memory]
    pack = {
        "format": TEAM_FORMAT,
        "version": _VERSION,
        "slug": team.slug,
        "profile": {"name": team.name, "title": blueprint.title, "description": team.description},
        "members": [
            {
                "role": member.role,
                "summary": member.summary,
                "pack": _agent(member, seats.get(member.profile_id), [each for each in own if each not in shared]),
            }
            for member, own in zip(members, skills, strict=True)
        ],
        "topology": {"kind": team.topology, "handoffs": team.handoffs},
        "skills": shared,
        "shared": {"memory": _memories(memory), "gettingStarted": blueprint.getting_started},
    }
    return dict(redact(pack | blueprint.credits, masker()))


def _agent(member: Member, seat: Seat | None, skills: list[dict[str, str]]) -> dict[str, Any]:
    profile = member.profile
    persona, memory = profile.instructions, []
    if seat and seat.instructions == profile.instructions:
        persona, memory = seat.persona, seat.memory
    about = {"name": seat.label if seat else profile.name, "title": profile.description, "description": persona}
    pack = {"format": AGENT_FORMAT, "version": _VERSION, "slug": profile.name, "profile": about}
    return pack | {"memory": _memories(memory), "skills": skills} | (seat.credits if seat else {})


def _skills(member: Member) -> list[dict[str, str]]:
    skills = member.profile.written_skills.all()
    return [{"name": skill.name, "description": skill.description, "content": skill.content} for skill in skills]


def _memories(texts: list[str]) -> list[dict[str, str]]:
    return [{"kind": "profile", "content": text} for text in texts if text]
