"""A whole organization as its files describe it, checked. Nothing here looks at the database."""

import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from django.core.exceptions import ValidationError

from kanban.models import Cardinality, Layer
from kanban.organization import schemas
from kanban.organization.documents import (
    AgentDocument,
    DomainDocument,
    OrganizationDocument,
    RoleDocument,
    ToolDocument,
)
from kanban.organization.files import ROOT_FILE, Files
from kanban.organization.reader import Origin, Reader, WrittenSkill, refusal
from kanban.parsing.faults import Place
from profiles.capabilities import validate_capabilities, validate_tools
from profiles.models import NAME_PATTERN, NAME_RULE, EngineName

_DESCRIPTION_OF_A_PROFILE = 500
_YAML_FILE = re.compile(r"(.+)\.ya?ml")


@dataclass
class PlannedRole:
    profile: str
    domain: str | None
    fields: dict[str, Any]  # Of its role.
    settings: dict[str, Any]  # Of its profile. What the files do not say is left out.
    skills: list[WrittenSkill]
    origin: Origin
    engine_is_default: bool


@dataclass
class Blueprint:
    name: str
    description: str
    domains: dict[str, dict[str, Any]] = field(default_factory=dict)
    roles: list[PlannedRole] = field(default_factory=list)  # The orchestrator is first.

    def document(self) -> dict[str, Any]:
        roles = {
            role.profile: {"domain": role.domain, **role.settings, **role.fields}
            | {"written_skills": [*map(asdict, role.skills)]}
            for role in self.roles
        }
        return {"name": self.name, "description": self.description, "domains": self.domains, "roles": roles}


def read(files: Files, overrides: dict[str, str] | None = None) -> Blueprint:
    """Raises a refusal that lists the faults. `overrides` are an `engine` and a `command` for every role."""
    reader = Reader(files)
    blueprint = _Drawing(reader, overrides or {}).draw()
    if reader.faults:
        raise refusal(reader.faults)
    return blueprint


class _Drawing:
    def __init__(self, reader: Reader, overrides: dict[str, str]) -> None:
        self.reader, self.overrides = reader, overrides
        self.top = reader.document(ROOT_FILE, OrganizationDocument)
        self.shared_skills = reader.skills_in("")
        self.blueprint = Blueprint(self.top.name, self.top.description) if self.top else Blueprint("", "")

    def draw(self) -> Blueprint:
        if self.top:
            chief = self.top.orchestrator
            placed = {"title": chief.title or "Orchestrator", "layer": Layer.ORCHESTRATOR.value}
            placed["cardinality"] = Cardinality.WORKTREE.value
            self.add_role(chief.profile, None, chief, placed, ROOT_FILE, ("orchestrator",), {}, self.shared_skills)
        domains = self.reader.folders_in("domains/")
        for folder in domains:
            self.add_domain(folder)
        if not domains:
            self.reader.fault(ROOT_FILE, (), "There is no domain beside it. Write domains/NAME/domain.yaml.")
        self.check_nothing_is_astray()
        return self.blueprint

    def add_domain(self, folder: str) -> None:
        base, slug = f"domains/{folder}/", folder.lower()
        file, folders = f"{base}domain.yaml", self.reader.folders_in(f"{base}roles/")
        domain, names = self.reader.document(file, DomainDocument), [each.lower() for each in folders]
        if slug in self.blueprint.domains:
            self.reader.fault(file, (), f"Another folder is also the domain {slug}. Rename one.")
        if domain:
            title = domain.title or _title(folder)
            self.blueprint.domains[slug] = domain.model_dump(exclude={"lead"}) | {"title": title}
            if domain.lead not in names:
                known = f"Choose from: {', '.join(names)}" if names else f"Write {base}roles/{domain.lead}/role.yaml"
                self.reader.fault(file, ("lead",), f"The domain has no role {domain.lead}. {known}.")
        skills = self.shared_skills | self.reader.skills_in(base)
        for name in folders:
            self.add_member(
                slug, f"{base}roles/{name}/", name, skills, leads=bool(domain and domain.lead == name.lower())
            )

    def add_member(self, domain: str, base: str, name: str, skills: dict[str, WrittenSkill], *, leads: bool) -> None:
        file = f"{base}role.yaml"
        role, own_skills = self.reader.document(file, RoleDocument), self.reader.skills_in(base)
        profile = "-".join(filter(None, [self.top.prefix if self.top else None, domain, name.lower()]))
        if not re.fullmatch(NAME_PATTERN, profile):
            self.reader.fault(file, (), f"Its folders make the profile {profile[:70]!r}. Rename them: {NAME_RULE}.")
        if role is None:
            return
        if leads and role.cardinality == Cardinality.PLURAL.value:
            self.reader.fault(file, ("cardinality",), "A ticket has one lead for each domain. Use worktree or global.")
        layer = Layer.LEAD if leads else Layer.SPECIALIST
        placed = {"title": role.title or _title(name), "layer": layer.value, "cardinality": role.cardinality}
        self.add_role(profile, domain, role, placed, file, (), own_skills, skills)

    def add_role(
        self,
        profile: str,
        domain: str | None,
        agent: AgentDocument,
        placed: dict[str, Any],
        file: str,
        place: Place,
        own_skills: dict[str, WrittenSkill],
        shared_skills: dict[str, WrittenSkill],
    ) -> None:
        if twin := next((role for role in self.blueprint.roles if role.profile == profile), None):
            self.reader.fault(file, place, f"{twin.origin.file} also makes the profile {profile}. Rename one.")
        written = {name: shared_skills[name] for name in agent.skills if name in shared_skills} | own_skills
        self.checked(file, (*place, "capabilities"), validate_capabilities, agent.capabilities)
        settings = {
            "description": " ".join(agent.description.split())[:_DESCRIPTION_OF_A_PROFILE],
            "instructions": agent.instructions,
            "skills": [name for name in dict.fromkeys(agent.skills) if name not in written],
            "capabilities": [*dict.fromkeys(agent.capabilities)],
            "tools": self.tools(agent, file, place),
            **self.engine(agent, file, place),
        }
        settings = {name: value for name, value in settings.items() if value}
        settings |= agent.model_dump(include={"changes_code"}, exclude_unset=True)
        fields = {**placed, "description": agent.description, "locks": sorted(set(agent.locks))}
        fields |= {side: self.contract(getattr(agent, side), file, (*place, side)) for side in ("inputs", "outputs")}
        is_default = not (agent.engine or agent.command or self.overrides)
        origin = self.reader.origin(file, *place)
        self.blueprint.roles.append(
            PlannedRole(profile, domain, fields, settings, [*written.values()], origin, is_default)
        )

    def engine(self, agent: AgentDocument, file: str, place: Place) -> dict[str, str]:
        """A command and a model belong to the engine that they were written for."""
        usual = (self.top and self.top.engine) or EngineName.HERMES.value
        engine, command, model = agent.engine or usual, agent.command, agent.model
        if self.top and engine == usual:
            command, model = command or self.top.command, model or self.top.model
        chosen = {"engine": engine, "command": shlex.join(command), "model": model}
        if self.overrides.get("engine", engine) != engine:
            chosen = {}
        chosen |= self.overrides
        if self.top and chosen["engine"] == EngineName.COMMAND and not chosen.get("command"):
            where = (file, (*place, "engine")) if agent.engine else (ROOT_FILE, ("engine",))
            self.reader.fault(*where, "The command engine needs a program to run. Add `command: PROGRAM ARGUMENTS`.")
        return chosen

    def tools(self, agent: AgentDocument, file: str, place: Place) -> dict[str, Any]:
        found = [(name, tool, file, (*place, "tools", name)) for name, tool in agent.tools.items()]
        folder = f"{file.rpartition('/')[0]}/tools/"
        for named in filter(None, map(_YAML_FILE.fullmatch, self.reader.under(folder))):
            if tool := self.reader.document(folder + named[0], ToolDocument):
                found.append((named[1], tool, folder + named[0], ()))
        tools: dict[str, Any] = {}
        for name, tool, its_file, its_place in found:
            if name in tools:
                self.reader.fault(its_file, its_place, f"The role has two tools named {name}. Keep one.")
            tools[name] = {"command": [*tool.command, *tool.args]} | ({"env": tool.env} if tool.env else {})
            self.checked(its_file, its_place, validate_tools, {name: tools[name]})
        return tools

    def contract(self, given: object, file: str, place: Place) -> schemas.Schema:
        try:
            return schemas.read(given)
        except schemas.SchemaError as error:
            self.reader.fault(file, (*place, *error.place), str(error))
            return {}

    def checked(self, file: str, place: Place, check: Callable[[Any], object], value: object) -> None:
        try:
            check(value)
        except ValidationError as error:
            self.reader.fault(file, place, error.messages[0])

    def check_nothing_is_astray(self) -> None:
        for file in self.reader.files:
            if re.fullmatch(r"domains/[^/]+/(role\.ya?ml|tools/.*)", file):
                self.reader.fault(file, (), "It belongs to no role. Move it into that role's folder, under roles/.")


def _title(folder: str) -> str:
    return re.sub("[-_]", " ", folder).capitalize()[:200]
