"""The two JSON formats. Fields that the cockpit has no use for are passed over."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Discriminator, Field, Tag, ValidationError, model_validator

from kanban.errors import RefusalError
from kanban.flow.fields import MAX_ITEMS, FilledLine, FilledText, JsonObject, Line, Name, Text
from kanban.parsing.faults import field_name, without_repeats

TEAM_FORMAT = "mybot.farm/team-pack"
AGENT_FORMAT = "mybot.farm/agent-pack"
MAX_BYTES = 5 * 2**20
MAX_MEMBERS = 50
_FAULTS_SHOWN = 5
_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "model_type": "an object",
    "dict_type": "an object",
    "member_pack": "a path, a slug, a URL or an agent pack",
}
_FOUND = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}
_REFERENCE, _NESTED = "<reference>", "<nested>"


class Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class About(Part):
    name: Annotated[FilledLine, Field(max_length=200)]
    title: Text = ""
    description: Text = ""


class Memory(Part):
    content: Text


class PackSkill(Part):
    name: Annotated[FilledLine, Field(max_length=200)]
    description: Text = ""
    content: Text


Memories = Annotated[
    list[Annotated[Memory, BeforeValidator(lambda given: {"content": given} if isinstance(given, str) else given)]],
    Field(max_length=MAX_ITEMS),
]


class Pack(Part):
    slug: Name
    profile: About
    skills: Annotated[list[PackSkill], Field(max_length=MAX_ITEMS)] = []
    # Kept only so that an export still credits the pack's author.
    manifest: JsonObject = {}
    category: Line = ""
    tags: Annotated[list[Line], Field(max_length=MAX_ITEMS)] = []
    routines: list[Any] = []
    plugins: list[Any] = []

    @model_validator(mode="after")
    def _skills_have_their_own_names(self) -> "Pack":
        if repeated := [name for name, count in Counter(skill.name for skill in self.skills).items() if count > 1]:
            raise ValueError(f"two of its skills are named {repeated[0]!r}. Rename one")
        return self


class AgentPack(Pack):
    format: Literal["mybot.farm/agent-pack"] = "mybot.farm/agent-pack"
    memory: Memories = []


class PackMember(Part):
    role: Annotated[FilledLine, Field(max_length=64)]
    summary: Text = ""
    pack: Annotated[
        Annotated[FilledText, Tag(_REFERENCE)] | Annotated[AgentPack, Tag(_NESTED)],
        Discriminator(
            lambda given: {str: _REFERENCE, dict: _NESTED}.get(type(given)),
            custom_error_type="member_pack",
            custom_error_message="",
        ),
    ]


class Topology(Part):
    kind: Annotated[Line, Field(max_length=64)] = ""
    handoffs: Annotated[list[Text], Field(max_length=MAX_ITEMS)] = []


class Shared(Part):
    memory: Memories = []
    getting_started: Annotated[Text, Field(alias="gettingStarted")] = ""


class TeamPack(Pack):
    members: Annotated[list[PackMember], Field(min_length=1, max_length=MAX_MEMBERS)]
    topology: Topology = Topology()
    shared: Shared = Shared()


def malformed(source: str, *faults: str) -> RefusalError:
    return RefusalError(f"{source} is not a valid pack, so nothing was installed. {' '.join(faults)}")


def parse(content: bytes, source: str) -> TeamPack | AgentPack:
    if len(content) > MAX_BYTES:
        raise malformed(source, f"It is over the limit of {MAX_BYTES // 2**20} MiB.")
    try:
        document = json.loads(content, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise malformed(source, f"It is not JSON at {place}: {error.msg}. Correct that.") from None
    except UnicodeDecodeError:
        raise malformed(source, "It is neither UTF-8 text nor a .tar.gz archive. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise malformed(source, f"It cannot be read as JSON: {error}.") from None
    if not isinstance(document, dict):
        raise malformed(source, f"Expected a JSON object, and found {_found(document)}.")
    if (kind := document.get("format")) not in (TEAM_FORMAT, AGENT_FORMAT):
        found = repr(kind[:70]) if isinstance(kind, str) else _found(kind)
        raise malformed(source, f"format: expected {TEAM_FORMAT!r} or {AGENT_FORMAT!r}, and found {found}.")
    try:
        return (TeamPack if kind == TEAM_FORMAT else AgentPack).model_validate(document)
    except ValidationError as error:
        raise malformed(source, *map(_explain, error.errors()[:_FAULTS_SHOWN])) from None


def _found(value: object) -> str:
    return _FOUND.get(type(value), "nothing")


def _explain(fault: Mapping[str, Any]) -> str:
    steps = tuple(step for step in fault["loc"] if step not in (_REFERENCE, _NESTED))
    path = field_name(steps) or "The pack"
    kind, limits = fault["type"], fault.get("ctx", {})
    if kind == "missing":
        wanted = {"members": "a list", "profile": "an object", "pack": _EXPECTED["member_pack"]}
        return f"{path}: it is missing, and {wanted.get(steps[-1], 'text')} is expected."
    if kind in _EXPECTED:
        return f"{path}: expected {_EXPECTED[kind]}, and found {_found(fault['input'])}."
    if kind == "literal_error":
        return f"{path}: expected {limits['expected']}."
    if kind == "too_short":
        return f"{path}: expected at least one, and it is empty."
    if kind in ("too_long", "string_too_long"):
        unit = "characters" if isinstance(fault["input"], str) else "items"
        return f"{path}: expected at most {limits['max_length']} {unit}, and found {len(fault['input']):,}."
    return f"{path}: {fault['msg'].removeprefix('Value error, ')}."
