"""Reading an organization's files one by one, and gathering every fault with its file, line and field."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import ValidationError

from kanban.errors import RefusalError
from kanban.flow.fields import MAX_TEXT
from kanban.organization.documents import Document, OrchestratorDocument, SkillHeader, ToolDocument
from kanban.organization.files import Files, Unreadable
from kanban.parsing import yaml_text
from kanban.parsing.faults import Place, field_name, in_words

Read = TypeVar("Read", bound=Document)

_SHOWN = 20
_SKILL = re.compile(r"skills/([^/]+?)(?:\.md|/SKILL\.md)", re.IGNORECASE)


@dataclass(frozen=True)
class Origin:
    """Where something was said."""

    file: str
    line: int = 1
    field: str = ""

    def says(self, problem: str) -> str:
        return f"{self.file}, line {self.line}{f', {self.field}' if self.field else ''}: {problem}"


@dataclass(frozen=True)
class WrittenSkill:
    name: str
    description: str
    content: str


def refusal(faults: list[str]) -> RefusalError:
    count = len(faults)
    more = [f"And {count - _SHOWN:,} more."] if count > _SHOWN else []
    heading = f"The organization has {count:,} fault{'s' * (count > 1)}, and nothing was loaded."
    return RefusalError("\n".join([heading, *faults[:_SHOWN], *more]))


class Reader:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.faults = [Origin(name).says(file.problem) for name, file in files.items() if isinstance(file, Unreadable)]
        self._located: dict[str, yaml_text.Located] = {}

    def origin(self, file: str, *place: str | int) -> Origin:
        return Origin(file, self._located.get(file, yaml_text.Located()).line_of(place), field_name(place))

    def fault(self, file: str, place: Place, problem: str) -> None:
        if (text := self.origin(file, *place).says(problem)) not in self.faults:
            self.faults.append(text)

    def under(self, folder: str) -> list[str]:
        """The paths within it of all that it holds. It ends in a slash, unless it is the top."""
        return [name.removeprefix(folder) for name in self.files if name.startswith(folder)]

    def folders_in(self, folder: str) -> list[str]:
        return sorted({name.partition("/")[0] for name in self.under(folder) if "/" in name})

    def document(self, file: str, kind: type[Read], source: bytes | None = None) -> Read | None:
        content = self.files.get(file) if source is None else source
        if content is None:
            near = get_close_matches(file.lower(), [name for name in self.files if _beside(name, file)], 1, 0.9)
            self.fault(file, (), f"The file is missing. {f'Rename {near[0]}' if near else 'Write it'}.")
        if not isinstance(content, bytes):
            return None
        try:
            self._located[file] = yaml_text.load(content)
            if source is None and not self._located[file].value:
                # With the defaults, a role would silently lose its locks and contracts.
                raise yaml_text.YamlTextError(1, "The file is empty. Write its fields, or remove it with its folder.")
            return kind.model_validate(self._located[file].value)
        except yaml_text.YamlTextError as error:
            self.faults.append(Origin(file, error.line, field_name(error.place)).says(str(error)))
        except ValidationError as error:
            for fault in error.errors(include_input=False):
                self.fault(file, fault["loc"], _explain(fault, kind))
        return None

    def skills_in(self, folder: str) -> dict[str, WrittenSkill]:
        found: dict[str, WrittenSkill] = {}
        for name in self.under(folder):
            file, content, named = folder + name, self.files[folder + name], _SKILL.fullmatch(name)
            if not named or not isinstance(content, bytes) or named[1].upper() == "README":
                continue
            if named[1] in found:
                self.fault(file, (), f"The skill {named[1]} is written twice here. Keep one.")
            elif skill := self._skill(file, named[1], content):
                found[skill.name] = skill
        return found

    def _skill(self, file: str, name: str, content: bytes) -> WrittenSkill | None:
        try:
            text = re.sub("\r\n?", "\n", content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            text = "\0"
        header = found[0] if (found := yaml_text.FRONT_MATTER.match(text)) else ""
        body = text.removeprefix(header).strip()
        if "\0" in text:
            self.fault(file, (), "It is not plain text. Save it as UTF-8.")
        elif not 0 < len(body) <= MAX_TEXT or len(name) > 200:
            self.fault(file, (), f"A skill has 1 to {MAX_TEXT:,} characters, and this has {len(body):,}. Mend that.")
        elif about := self.document(file, SkillHeader, header.encode()):
            return WrittenSkill(name, about.description, body)
        return None


def _beside(one: str, other: str) -> bool:
    return one.rpartition("/")[0] == other.rpartition("/")[0]


def _explain(fault: Mapping[str, Any], kind: type[Document]) -> str:
    if fault["type"] == "extra_forbidden":
        *above, name = fault["loc"]
        holder = ToolDocument if "tools" in above else OrchestratorDocument if above else kind
        close = get_close_matches(str(name).lower(), holder.model_fields, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"The fields are: {', '.join(holder.model_fields)}."
        return f"There is no such field. {advice}"
    return in_words(fault)
