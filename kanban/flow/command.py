"""How a command is declared. Its docstring is its help, its fields are its arguments, and `run` is its rule."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args, get_origin

from django.db.models import Model
from pydantic import BaseModel, ConfigDict, ValidationError

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow.fields import Arg, CardId, Name
from kanban.models import Card, Status
from kanban.models.card import in_words
from kanban.queries.lookup import find_card


@dataclass(frozen=True)
class Reply:
    text: str
    data: Any = field(default_factory=dict)
    # Comments on a run's card that it has not seen yet. Every way in passes them on.
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parameter:
    name: str
    flag: str
    shape: Literal["text", "number", "switch", "list", "json"]
    required: bool
    choices: tuple[str, ...]
    arg: Arg

    @property
    def metavar(self) -> str:
        return self.arg.metavar or "|".join(self.choices) or self.flag.upper().replace("-", "_")

    @property
    def label(self) -> str:
        return self.metavar if self.arg.positional else f"--{self.flag}"


class Command(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    group: ClassVar[str] = "flow"
    verb: ClassVar[str] = ""  # Empty on a base class, which is no command itself.
    writes: ClassVar[bool] = True
    deletes_files: ClassVar[bool] = False  # Without `writes`: it works outside the lock, and is still no read.
    open_to_runs: ClassVar[bool] = False

    by: Annotated[Name | None, Arg("The founder who acts. It must match the credential.", in_form=False)] = None

    def inspect(self, actor: Actor) -> None:
        """Checks that touch files or git, and so happen before the write lock is taken."""

    def run(self, actor: Actor) -> Reply:
        raise NotImplementedError

    @classmethod
    def present_values(cls, subject: Mapping[str, str], actor: Actor) -> dict[str, Any]:
        """For a command that edits a row: how that stands now, by field name. `subject` has the flags that name it."""
        return {}

    @classmethod
    def describe(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    @classmethod
    def parameters(cls) -> tuple[Parameter, ...]:
        """In the order of the command line: positionals, required flags, `--by`, then the rest."""
        return _parameters(cls)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Values are keyed by field name. None is the same as leaving one out."""
        try:
            return cls.model_validate({name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            labels = {parameter.name: parameter.label for parameter in cls.parameters()}
            faults = [_explain(fault, labels) for fault in error.errors(include_input=False)[:5]]
            raise UsageError(" ".join(faults)) from None


class CardCommand(Command):
    """A verb that acts on one card."""

    statuses: ClassVar[frozenset[Status]] = frozenset(Status)
    button: ClassVar[str] = ""  # Its label in the action bar. Empty means never a button.
    in_a_panel: ClassVar[bool] = False  # It has a form, which a part of the page other than the action bar offers.
    own_card_only: ClassVar[bool] = True  # For a run.

    task_id: Annotated[CardId, Arg("The card.", "id", "ID", positional=True, picks="card", in_form=False)]

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.task_id, actor)
        if actor.run and self.own_card_only and actor.run.card_id != card.id:
            raise ForbiddenError(f"A run can {self.verb} only its own card, {actor.run.card_id}. Comment on others.")
        if objection := self.objection(card, actor):
            raise RefusalError(objection)
        return self.apply(card, actor) or standing(card)

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        """Why the card does not afford this verb. The action bar offers a verb when there is no objection."""
        if card.status in cls.statuses:
            return None
        *others, last = [status.value for status in Status if status in cls.statuses]
        wanted = f"{', '.join(others)} or {last}" if others else last
        return f"{card.id} is {in_words(card.status)}, and {cls.verb} needs a card in {wanted}. {_WAY_ON[card.status]}"

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        raise NotImplementedError


_WAY_ON: dict[str, str] = {
    Status.TRIAGE: "From triage, promote gives it to its agent and start takes it yourself.",
    Status.TODO: "It waits for its parents; park returns it to triage.",
    Status.READY: "It is about to run; park returns it to triage.",
    Status.RUNNING: "Wait for its run, or stop that with block or park.",
    Status.WITH_HUMAN: "Finish it with solve, or put it down with park.",
    Status.BLOCKED: "Unblock it first, or collapse its wormhole.",
    Status.SCHEDULED: "Unblock wakes it now.",
    Status.REVIEW: "It needs approve or request-changes.",
    Status.DONE: "Finalize it, or reopen it for more work.",
    Status.ARCHIVED: "That is for good; create a new card.",
}


def columns_of(row: Model) -> dict[str, Any]:
    return {field.name: field.value_from_object(row) for field in row._meta.concrete_fields}


def standing(card: Card, remark: str = "", **data: Any) -> Reply:
    owner = f"owned by {card.assignee_id}" if card.assignee_id else "with no owner"
    text = f"{card.id} is {in_words(card.status)}, {owner}. {remark}".strip()
    return Reply(text, {"task_id": card.id, "status": card.status, "assignee": card.assignee_id, **data})


@cache
def _parameters(command: type[Command]) -> tuple[Parameter, ...]:
    found = []
    for name, info in command.model_fields.items():
        arg = next(item for item in info.metadata if isinstance(item, Arg))
        bare = _bare_type(info.annotation)
        shapes: dict[Any, Any] = {bool: "switch", int: "number", list: "list", dict: "json"}
        shape = shapes.get(get_origin(bare) or bare, "text")
        choices = get_args(bare) if get_origin(bare) is Literal else ()
        found.append(Parameter(name, arg.flag or name.replace("_", "-"), shape, info.is_required(), choices, arg))
    return tuple(sorted(found, key=lambda each: (not each.arg.positional, not each.required, each.name != "by")))


def _bare_type(annotation: Any) -> Any:
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def _explain(fault: Mapping[str, Any], labels: dict[str, str]) -> str:
    name = str(fault["loc"][0]) if fault["loc"] else ""
    if fault["type"] == "missing":
        return f"{labels[name]} is required."
    if fault["type"] == "extra_forbidden":
        return f"There is no argument {name[:70]!r}. The arguments are: {', '.join(labels)}."
    message = fault["msg"].removeprefix("Value error, ")
    return f"{labels[name]}: {message}." if name in labels else f"{message}."
