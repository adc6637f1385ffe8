"""The forms of `cockpit team`. A key is typed apart, and its preview only says `--key-stdin`."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cockpit.founder.forms import Field, VerbForm
from cockpit.teams.members import sources
from kanban.flow import argv
from kanban.flow.command import Command, Parameter
from kanban.models import Member


@dataclass
class TeamForm(VerbForm):
    file: Path | None = None  # The uploaded pack. The preview is the line that does the same in its folder.

    @property
    def secret(self) -> str:
        return self.typed.get("key", "").strip()

    @property
    def line(self) -> str:
        return shlex.join(["cockpit", "team", self.verb, *self._arguments(self.file and f"./{self.file.name}")])

    @property
    def line_to_copy(self) -> str:
        return self.line

    @cached_property
    def parsed(self) -> Command:
        return argv.parse(self.command, self._arguments(self.file))

    def _arguments(self, file: Path | str | None) -> list[str]:
        return [*([str(file)] if file else []), *self.words[1:], *(["--key-stdin"] if self.secret else [])]

    def _field(self, parameter: Parameter) -> Field:
        field = super()._field(parameter)
        if parameter.flag == "copy-from":
            return replace(field, widget="select", options=[(name, name) for name in sources()])
        if parameter.flag == "agent":
            names = Member.objects.filter(team=self.typed.get("slug")).values_list("profile", flat=True)
            chosen = "".join(field.value[:1])
            return replace(field, widget="select", value=chosen, options=[(name, name) for name in names])
        return field
