"""The kinds of value that commands take, with their limits."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, GetJsonSchemaHandler, StringConstraints
from pydantic_core import CoreSchema

from kanban.durations import parse_duration
from kanban.models import Status
from profiles.models import NAME_PATTERN, NAME_RULE, EngineName

MAX_LINE = 300
# Even in four-byte characters this fits one command-line argument, so a preview can always be pasted.
MAX_TEXT = 32_000
MAX_ITEMS = 100
MAX_NESTING = 20


@dataclass(frozen=True)
class Arg:
    """What a field needs, beyond its type, to become a flag, a form field and a tool's parameter."""

    help: str
    flag: str = ""  # By default the field's name, with dashes.
    metavar: str = ""
    positional: bool = False
    multiline: bool = False
    picks: Literal["", "card", "board", "profile", "stage", "tenant"] = ""
    founders_only: bool = False  # Refused from a run, and left out of its tools.
    in_form: bool = True

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | {"description": self.help}


def _text(value: str) -> str:
    if len(value) > MAX_TEXT:
        raise ValueError(f"it is {len(value):,} characters long, and the limit is {MAX_TEXT:,}. Shorten it")
    if re.search("[\x00\ud800-\udfff]", value):
        raise ValueError("it holds a NUL or bytes that are not UTF-8 text. Remove them")
    return value.replace("\r\n", "\n")


def _filled(value: str) -> str:
    if not value.strip():
        raise ValueError("it is empty. Write something")
    return value


def _line(value: str) -> str:
    line = " ".join(filter(None, map(str.strip, re.split(r"[\t\r\n]", value))))
    if len(line) > MAX_LINE:
        raise ValueError(f"it is {len(line):,} characters long, and the limit is {MAX_LINE}. Shorten it")
    if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", line):
        raise ValueError("it holds control codes or bytes that are not UTF-8 text. Remove them")
    return line


def _name(value: str) -> str:
    if not re.fullmatch(NAME_PATTERN, value.lower()):
        raise ValueError(f"{value[:70]!r} is not a valid name: {NAME_RULE}")
    return value.lower()


def _name_or_empty(value: str) -> str:
    return _name(value) if value else ""


def _card_id(value: str) -> str:
    if len(value) > 40 or not value.isprintable() or not value:
        raise ValueError("it is not a card's id, which looks like t_1a2b3c4d")
    return value


def _branch(value: str) -> str:
    """Git would read these as a revision or an option, and not as a name."""
    if re.search(r"^-|[ ~^:?*\[\\]|\.\.|@\{", value):
        raise ValueError(f"{value[:70]!r} is not a branch's name. Give one such as main")
    return value


def _time_zone(value: str) -> str:
    if value not in available_timezones():
        raise ValueError(f"{value[:70]!r} is not a time zone. Give one such as Europe/Paris or UTC")
    return value


def _absolute(value: str) -> str:
    path = Path(_line(value)).expanduser() if value.startswith("~/") else Path(_line(value))
    if not path.is_absolute():
        raise ValueError(f"{value[:70]!r} is not an absolute path. Start it with / or ~/")
    # Resolved, so that two spellings of one folder share its slot.
    try:
        return str(path.resolve())
    except (OSError, RuntimeError):
        raise ValueError(f"{value[:70]!r} leads round a loop of links. Give the folder's real path") from None


def _workspace(value: str) -> str:
    kind, _, path = value.partition(":")
    if value in ("scratch", "worktree"):
        return value
    if kind not in ("dir", "worktree") or not path:
        raise ValueError(f"{value[:70]!r} is not a workspace. Use scratch, worktree, worktree:REPO or dir:PATH")
    return f"{kind}:{_absolute(path)}"


def _from_json(value: object) -> object:
    try:
        return json.loads(_text(value)) if isinstance(value, str) else value
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f'it is not JSON ({error}). Give an object, such as {{"key": "value"}}') from error


def _storable(value: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        for item in level:
            if isinstance(item, str):
                _text(item)
        nested = ([*item, *item.values()] if isinstance(item, dict) else item for item in level)
        level = [inner for item in nested if isinstance(item, list) for inner in item]
    if level:
        raise ValueError(f"it is nested more than {MAX_NESTING} deep. Flatten it")
    _text(json.dumps(value, ensure_ascii=False, allow_nan=False))
    return value


def is_free_text(annotation: object) -> bool:
    """Whether a type holds text that someone wrote, as opposed to a name, an id or a path."""
    if isinstance(annotation, AfterValidator):
        return annotation.func in (_text, _line, _storable)
    return any(map(is_free_text, get_args(annotation)))


Text = Annotated[str, AfterValidator(_text)]
FilledText = Annotated[Text, AfterValidator(_filled)]
Line = Annotated[str, AfterValidator(_line)]
FilledLine = Annotated[Line, AfterValidator(_filled)]
Branch = Annotated[Line, AfterValidator(_branch)]
Name = Annotated[str, AfterValidator(_name)]
NameOrEmpty = Annotated[str, AfterValidator(_name_or_empty)]
CardId = Annotated[str, AfterValidator(_card_id)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
AbsolutePath = Annotated[str, AfterValidator(_absolute)]
Workspace = Annotated[str, AfterValidator(_workspace)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_from_json), AfterValidator(_storable)]
Commit = Annotated[str, StringConstraints(pattern="^[0-9a-f]{7,64}$")]
Switch = Literal["on", "off"]
Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
PositiveCount = Annotated[int, Field(ge=1, le=1_000_000)]
Seconds = Annotated[
    int,
    Field(ge=1, le=10 * 365 * 86400),
    BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value),
]

# Models often give one string where a list is asked for.
_listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
CardIds = Annotated[list[CardId], Field(max_length=MAX_ITEMS), _listed]
Names = Annotated[list[Name], Field(max_length=MAX_ITEMS), _listed]
Lines = Annotated[list[FilledLine], Field(max_length=MAX_ITEMS), _listed]

if TYPE_CHECKING:
    Engine = str
    StatusName = str
else:
    Engine = Literal[*EngineName.values]
    StatusName = Literal[*Status.values]

# Arguments that many commands have.
BoardSlug = Annotated[Name | None, Arg("The board. Not needed if there is only one.", picks="board")]
Slug = Annotated[Name, Arg("The board's short name, used in commands and addresses.", positional=True)]
Revision = Annotated[PositiveCount, Arg("The revision that you read. It must be the newest.", metavar="N")]
