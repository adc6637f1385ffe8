"""Any declared command as a form. What is typed becomes an argument list, which is both the preview and the submit."""

import json
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from django.http import QueryDict

from cockpit.founder.lanes import check_lane
from cockpit.founder.values import Value, current_values, name_in, options_for
from kanban.actor import Actor
from kanban.errors import ForbiddenError, NotFoundError, UsageError
from kanban.flow import argv
from kanban.flow.command import CardCommand, Command, Parameter, Reply
from kanban.flow.execute import execute, fingerprint
from kanban.flow.registry import commands
from kanban.folders import home
from kanban.models import Card, Question
from kanban.queries.lookup import find_card
from kanban.queries.workbench import open_questions

# Fields that no one types, but that a form carries to say what it is about.
_CARRIED = ("id", "commit")
_TITLES = {
    "create": "Create card",
    "detach": "Remove file",
    "set-board": "Save settings",
    "demo": "Run the demo",
    "budget": "Set budget",
}
_LABELS = {"in": "Or in", "to": "Profile", "no-block": "Do not block"}
_LEADING = ("title", "routine", "schedule")
_UNFOLDED = 7


@dataclass(frozen=True)
class Field:
    parameter: Parameter
    label: str
    widget: str
    value: Value
    options: list[tuple[str, str]]


class Previewed:
    """What `verbs/preview.html` shows of a command's `words`."""

    @cached_property
    def words(self) -> list[str]:
        raise NotImplementedError

    @property
    def line(self) -> str:
        return argv.shell_line(self.words)

    @property
    def line_to_copy(self) -> str:
        return line_to_copy(self.words)


@dataclass
class VerbForm(Previewed):
    command: type[Command]
    actor: Actor
    typed: QueryDict
    fixed: list[str] = field(default_factory=list)  # Flags that the button chose.
    was: dict[str, Value] = field(default_factory=dict)  # What an edit started from.
    seen: str = ""
    key: str = field(default_factory=secrets.token_urlsafe)

    @classmethod
    def opened(cls, verb: str, actor: Actor, given: QueryDict) -> Self:
        """A new form. `given` holds its first values, by flag."""
        form = cls(_offered(verb), actor, given.copy())
        form.check_lane()
        form.fixed = [each.flag for each in form.command.parameters() if given.get(each.flag) and _is_subject(each)]
        form.was = current_values(form.command, given, actor)
        # An inline edit has one field.
        if form.only:
            form.was = {flag: value for flag, value in form.was.items() if flag == form.only}
        for flag, value in form.was.items():
            form.typed.setlistdefault(flag, value if isinstance(value, list) else [value])
        if form.card:
            form.seen = fingerprint(form.card)
            if "commit" in form.command.model_fields:
                form.typed.setdefault("commit", form.card.commit[:12])
        return form

    @classmethod
    def posted(cls, verb: str, actor: Actor, data: QueryDict) -> Self:
        try:
            was = dict(json.loads(data.get("_was") or "{}"))
        except (ValueError, TypeError, RecursionError):
            raise UsageError("This form is damaged. Reload the page, and try again.") from None
        return cls(
            _offered(verb), actor, data, data.getlist("_fixed"), was, data.get("_seen", ""), data.get("_key", "")
        )

    def submit(self) -> Reply:
        self.check_lane()
        command = argv.parse(self.command, self.words[1:])
        return execute(command, self.actor, seen=self.seen, request_key=self.key)

    def look_again(self) -> None:
        """After a refusal, which has told the founder what changed."""
        if card := Card.objects.filter(id=name_in(self.typed, "id")).first():
            self.card, self.seen = card, fingerprint(card)

    def check_lane(self) -> None:
        check_lane(self.command, dict(self.typed.lists()))

    @cached_property
    def card(self) -> Card | None:
        if issubclass(self.command, CardCommand):
            return find_card(name_in(self.typed, "id"), self.actor)
        return None

    @cached_property
    def words(self) -> list[str]:
        values: dict[str, Any] = {"by": self.actor.name}
        for parameter in self._parameters:
            value = self._value(parameter)
            if parameter.flag not in self.was:
                values[parameter.name] = value or None
            elif parameter.flag in self.typed and value != self.was[parameter.flag]:
                # An empty value clears the setting.
                values[parameter.name] = value or ""
        return argv.compose(self.command, values)

    @property
    def verb(self) -> str:
        return self.command.verb

    @property
    def title(self) -> str:
        plain = self.verb.replace("-", " ").capitalize()
        return getattr(self.command, "button", "") or _TITLES.get(self.verb, plain)

    @property
    def submit_label(self) -> str:
        return "Save" if self.verb == "edit" else self.title

    @property
    def only(self) -> str:
        return self.typed.get("_only", "")

    @property
    def heading(self) -> str:
        return f"Settings of board {self.typed.get('slug')}" if self.verb == "set-board" else self.title

    @property
    def questions(self) -> list[Question]:
        """Those that the form answers."""
        return open_questions([self.card.id]).get(self.card.id, []) if self.card and self.verb == "collapse" else []

    @property
    def about(self) -> str:
        return " ".join(self.command.describe().split("\n\n")[0].split())

    @property
    def was_json(self) -> str:
        return json.dumps(self.was) if self.was else ""

    @cached_property
    def fields(self) -> list[Field]:
        wanted = [each for each in self._parameters if self.only in ("", each.flag) or each.flag in self.fixed]
        in_order = sorted(wanted, key=lambda each: not (each.flag in _LEADING or each.arg.multiline))
        return [self._field(parameter) for parameter in in_order]

    @property
    def first_fields(self) -> list[Field]:
        return self.fields[:_UNFOLDED] if self.verb == "create" else self.fields

    @property
    def folded_fields(self) -> list[Field]:
        return self.fields[len(self.first_fields) :]

    @property
    def unfolded(self) -> bool:
        return any(each.value for each in self.folded_fields)

    @property
    def _parameters(self) -> list[Parameter]:
        return [each for each in self.command.parameters() if each.arg.in_form or each.flag in _CARRIED]

    def _value(self, parameter: Parameter) -> Any:
        # Browsers send every line end as CR LF.
        texts = [text.replace("\r\n", "\n") for text in self.typed.getlist(parameter.flag) if text]
        if parameter.shape == "switch":
            return bool(texts)
        return texts if parameter.shape == "list" else "".join(texts[-1:])

    def _field(self, parameter: Parameter) -> Field:
        value, arg = self._value(parameter), parameter.arg
        label = (
            (arg.picks == "stage" and "Stage")
            or _LABELS.get(parameter.flag)
            or parameter.flag.replace("-", " ").capitalize()
        )
        if parameter.flag in self.fixed or not arg.in_form:
            return Field(parameter, label, "hidden", value, [])
        if parameter.shape in ("switch", "list"):
            widget: str = parameter.shape
        elif parameter.choices or arg.picks in ("board", "profile", "stage"):
            widget = "select"
        else:
            widget = "textarea" if arg.multiline or parameter.shape == "json" or "\n" in value else "input"
        return Field(parameter, label, widget, value, options_for(parameter, name_in(self.typed, "id")))


def line_to_copy(words: list[str]) -> str:
    """`hermes flow` exists only once Hermes is connected."""
    return argv.shell_line(words, "hermes" if (home() / "hermes-connections.json").exists() else "cockpit")


def _is_subject(parameter: Parameter) -> bool:
    """Whether it says what the command is about, so that a button which gives it leaves nothing to choose."""
    return parameter.flag in ("board", "slug") or (parameter.arg.positional and bool(parameter.arg.picks))


def _offered(verb: str) -> type[Command]:
    command = commands().get(verb)
    if command is None or not command.writes:
        raise NotFoundError(f"There is no form for {verb[:70]!r}.")
    if issubclass(command, CardCommand) and not (command.button or command.in_a_panel):
        raise ForbiddenError(f"{verb} is never a button. Type `cockpit flow {verb}` in a terminal.")
    return command
