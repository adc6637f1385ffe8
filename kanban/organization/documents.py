"""What each of an organization's files may say."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from kanban.flow import fields
from kanban.flow.fields import Engine, Line, Name, Text
from kanban.parsing.literals import listed


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _words(value: object) -> object:
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"it is not valid shell quoting: {str(error).lower()}") from None


def _named(value: object) -> object:
    return {"profile": value} if isinstance(value, str) else value


Argv = Annotated[list[Text], Field(max_length=fields.MAX_ITEMS), BeforeValidator(_words)]
Title = Annotated[Line, Field(max_length=200)]
Prose = Annotated[Text, AfterValidator(str.strip)]
Phrases = Annotated[list[Prose], Field(max_length=fields.MAX_ITEMS), BeforeValidator(listed)]


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value not in (None, "")}
        return {} if given is None else given


class ToolDocument(Document):
    """An MCP server."""

    command: Argv
    args: Argv = []
    env: dict[str, Text] = {}


class AgentDocument(Document):
    title: Title = ""
    description: Prose = ""
    instructions: Prose = ""
    engine: Annotated[Engine | None, BeforeValidator(_lowered)] = None
    command: Argv = []
    model: Title = ""
    skills: fields.Lines = []
    capabilities: fields.Names = []
    tools: dict[str, ToolDocument] = {}
    changes_code: bool = True
    locks: fields.Names = []
    inputs: Any = []
    outputs: Any = []


class RoleDocument(AgentDocument):
    cardinality: Annotated[Literal["global", "worktree", "plural"], BeforeValidator(_lowered)] = "worktree"


class OrchestratorDocument(AgentDocument):
    profile: Name


class DomainDocument(Document):
    title: Title = ""
    description: Prose = ""
    lead: Name = "lead"
    responsible: Phrases = []
    not_responsible: Phrases = []


class OrganizationDocument(Document):
    name: Annotated[fields.FilledLine, Field(max_length=64)]
    description: Prose = ""
    orchestrator: Annotated[OrchestratorDocument, BeforeValidator(_named)]
    prefix: Name | None = None
    engine: Annotated[Engine | None, BeforeValidator(_lowered)] = None
    command: Argv = []
    model: Title = ""


class SkillHeader(Document):
    """Engines keep fields of their own here."""

    model_config = ConfigDict(extra="ignore")

    description: Prose = ""
