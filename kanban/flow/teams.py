"""Teams. An install works on files and on Hermes first, so `cockpit.teams.installing` leads up to its command."""

import shlex
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, PrivateAttr

from kanban.actor import Actor
from kanban.errors import NotFoundError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Engine, FilledText, Line, Name, Names, Text
from kanban.models import Member, Team
from kanban.queries.texts import table
from kanban.teams import topologies
from kanban.teams.folder import team_folder
from kanban.teams.packs import rows
from kanban.teams.packs.exporting import pack_of
from kanban.teams.packs.readiness import advice, need_of
from profiles.hermes_home import PLACEHOLDER

Slug = Annotated[Name, Arg("The team.", positional=True)]


def _endpoint(value: str) -> str:
    parts = urlsplit(value)
    if value and (parts.scheme not in ("http", "https") or not parts.hostname or PLACEHOLDER.search(value)):
        raise ValueError("it is not an address such as https://llm.example.com/v1")
    if parts.username or parts.password:
        raise ValueError("it holds a password. Take that out, and give it as the key")
    return value


def _quoted(value: str) -> str:
    try:
        shlex.split(value)
    except ValueError as error:
        raise ValueError(f"it is not valid shell quoting ({error})") from None
    return value.strip()


def find_team(slug: str) -> Team:
    if team := Team.objects.filter(slug=slug).select_related("board").first():
        return team
    raise NotFoundError(f"There is no team {slug[:70]}. `cockpit team list` shows those that are installed.")


class EngineChoice(Command):
    group = "team"

    engine: Annotated[
        Engine | None,
        Arg("What runs the members. A new team's default is hermes."),
    ] = None
    command: Annotated[
        Text, AfterValidator(_quoted), Arg("The program with its arguments, shell-quoted.", metavar="ARGV")
    ] = ""
    copy_from: Annotated[
        Name | None,
        Arg("Take the engine, endpoint, model and key of this profile, here or in Hermes.", metavar="PROFILE"),
    ] = None
    endpoint: Annotated[Line, AfterValidator(_endpoint), Arg("The address of the model's API.", metavar="URL")] = ""
    model: Annotated[Line, Arg("The model's name.")] = ""
    key_stdin: Annotated[bool, Arg("Read the endpoint's key from standard input.", in_form=False)] = False

    _order: rows.Order = PrivateAttr()

    def carrying(self, order: rows.Order) -> Command:
        command = self.model_copy()
        command._order = order
        return command

    def run(self, actor: Actor) -> Reply:
        return Reply("", document(rows.store(self._order, actor)))


class InstallTeam(EngineChoice):
    """Install a team pack, an agent pack or a Hermes profile archive, whole or not at all.

    It first shows what it will make, and on a terminal asks before it does. Installing a newer pack shows what differs,
    and keeps what you have edited.
    """

    verb = "install"

    file: Annotated[FilledText, Arg("The pack or archive.", positional=True, in_form=False)]
    download: Annotated[bool, Arg("Download the members' packs that it gives by URL.")] = False
    trust: Annotated[
        bool, Arg("Also import an archive's hooks, plugins, MCP servers and cron jobs, which run code.")
    ] = False
    dry_run: Annotated[bool, Arg("Show what it would make, and make nothing.", in_form=False)] = False
    yes: Annotated[bool, Arg("Ask nothing, even on a terminal.", in_form=False)] = False


class SetUpTeam(EngineChoice):
    """Give a team's members an engine, an endpoint, a model or a key."""

    verb = "set-up"

    slug: Slug
    agents: Annotated[Names, Arg("Only this member. Left out, all of them.", "agent", "PROFILE")] = []


class RemoveTeam(Command):
    """Remove a team's rules, routines and shared skills. Its board, cards, profiles and folder stay."""

    group = "team"
    verb = "remove"

    slug: Slug

    def run(self, actor: Actor) -> Reply:
        rows.remove(find_team(self.slug), actor)
        kept = f"Its board, cards and profiles stay, and so does {team_folder(self.slug)}."
        return Reply(f"Removed team {self.slug}. {kept}", {"slug": self.slug})


class ListTeams(Command):
    """List the teams."""

    group = "team"
    verb = "list"
    writes = False

    def run(self, actor: Actor) -> Reply:
        teams = [document(team) for team in Team.objects.all()]
        lines = (
            [
                each["slug"],
                each["name"],
                each["topology"],
                ", ".join(member["name"] for member in each["members"]),
                "needs set-up" if each["needs_set_up"] else "ready",
            ]
            for each in teams
        )
        text = table(["TEAM", "NAME", "TOPOLOGY", "MEMBERS", "STATE"], lines)
        return Reply(text if teams else "No teams. `cockpit team install FILE` installs one.", teams)


class ShowTeam(Command):
    """Show a team's members, and what any of them still needs."""

    group = "team"
    verb = "show"
    writes = False

    slug: Slug

    def run(self, actor: Actor) -> Reply:
        team = find_team(self.slug)
        facts = document(team)
        members = ([each["name"], each["role"], each["engine"], ", ".join(each["skills"])] for each in facts["members"])
        parts = [
            f"{team.name}: {team.description}" if team.description else team.name,
            f"Board: {team.board_id}\nFolder: {facts['folder']}\n{topologies.describe(team)}",
            table(["MEMBER", "ROLE", "ENGINE", "SKILLS"], members),
            f"Shared memory: {team.memory}" if team.memory else "",
            "\n".join(needs(facts)),
        ]
        return Reply("\n\n".join(filter(None, parts)), facts)


class ExportTeam(Command):
    """Write a team as one pack, with your edits and without engines, endpoints or keys."""

    group = "team"
    verb = "export"
    writes = False

    slug: Slug
    file: Annotated[FilledText | None, Arg("Where to write it. Left out, it is printed.", positional=True)] = None
    overwrite: Annotated[bool, Arg("Replace FILE.")] = False

    def run(self, actor: Actor) -> Reply:
        return Reply("", pack_of(find_team(self.slug)))


def document(team: Team) -> dict[str, Any]:
    origins = {seat["name"]: seat["origin"] for seat in team.blueprint.get("seats", [])}
    seated = team.members.select_related("profile").prefetch_related("profile__variables", "profile__written_skills")
    members = [_member(member, origins.get(member.profile_id, "role")) for member in seated]
    return {name: getattr(team, name) for name in ("slug", "name", "description", "topology", "handoffs", "memory")} | {
        "board": team.board_id,
        "folder": str(team_folder(team.slug)),
        "members": members,
        "needs_set_up": [member["name"] for member in members if member["needs"]],
    }


def needs(facts: dict[str, Any]) -> list[str]:
    return [advice(each["name"], each["needs"], facts["slug"]) for each in facts["members"] if each["needs"]]


def _member(member: Member, origin: str) -> dict[str, Any]:
    profile = member.profile
    return {
        "name": profile.name,
        "role": member.role,
        "summary": member.summary,
        "origin": origin,
        "engine": profile.engine,
        "skills": [skill.name for skill in profile.written_skills.all()],
        "needs": need_of(profile) or None,
    }
