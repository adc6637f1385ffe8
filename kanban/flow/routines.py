"""A board's routines."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from kanban.actor import Actor
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.command import Command, Reply, columns_of
from kanban.flow.fields import Arg, BoardSlug, FilledLine, Line, Name, NameOrEmpty, Switch, Text
from kanban.lifecycle.events import record_general, update
from kanban.models import Routine
from kanban.organization import contracts
from kanban.queries.documents import Document, epoch
from kanban.queries.lookup import find_board, find_owner
from kanban.queries.texts import table
from kanban.routines import defaults, firing, schedules
from profiles.people import zone_named

MOST_ROUTINES = 50

Schedule = Annotated[Line, AfterValidator(schedules.checked)]
Action = Literal["card", "standup", "qa-sweep", "harvest"]

_SCHEDULE = Arg("A cron schedule in the board's time zone, such as '30 8 * * mon-fri'.", metavar="CRON")
_TITLE, _BODY = Arg("The title of its card."), Arg("The details of its card, in Markdown.", multiline=True)
_ASSIGNEE = Arg("Who owns its card. With nobody it lands in the pool.", metavar="PROFILE", picks="profile")
_ALWAYS = "Fire even when nothing on the board has changed."


class RoutineCommand(Command):
    name: Annotated[Name, Arg("The routine's name.", "routine", "NAME", positional=True)]
    board: BoardSlug = None

    def find(self, actor: Actor) -> Routine:
        board = find_board(self.board, actor)
        if routine := board.routines.filter(name=self.name).first():
            return routine
        known = ", ".join(board.routines.values_list("name", flat=True)) or "none"
        raise NotFoundError(f"Board {board.slug} has no routine {self.name}. Its routines are: {known}.")


class AddRoutine(RoutineCommand):
    """Make a card, or run a built-in action, on a schedule. It stays quiet when nothing on the board has changed."""

    verb = "add-routine"

    schedule: Annotated[Schedule, _SCHEDULE]
    action: Annotated[Action, Arg("What it does. Left out, it makes a card.")] = "card"
    title: Annotated[Line, _TITLE] = ""
    body: Annotated[Text, _BODY] = ""
    assignee: Annotated[NameOrEmpty, _ASSIGNEE] = ""
    always: Annotated[bool, Arg(_ALWAYS)] = False

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        if board.routines.filter(name=self.name).exists():
            raise RefusalError(f"Board {board.slug} already has a routine {self.name}. Change it with edit-routine.")
        if board.routines.count() >= MOST_ROUTINES:
            raise RefusalError(f"Board {board.slug} has {MOST_ROUTINES} routines. Remove one with remove-routine.")
        routine = defaults.add(board, actor, **self.model_dump(exclude={"board", "by"}))
        _check(routine)
        record_general(board, actor, "routine_added", name=routine.name)
        return Reply(f"Added {routine.name}. {_next_turn(routine)}", _document(routine))


class EditRoutine(RoutineCommand):
    """Change a routine. What you leave out stays as it is."""

    verb = "edit-routine"

    schedule: Annotated[Schedule | None, _SCHEDULE] = None
    title: Annotated[FilledLine | None, _TITLE] = None
    body: Annotated[Text | None, _BODY] = None
    assignee: Annotated[NameOrEmpty | None, _ASSIGNEE] = None
    always: Annotated[Switch | None, Arg(_ALWAYS)] = None
    paused: Annotated[Switch | None, Arg("Keep it, and do not fire it.")] = None

    @classmethod
    def present_values(cls, subject: Mapping[str, str], actor: Actor) -> dict[str, Any]:
        named = cls.from_values({"name": subject.get("routine"), "board": subject.get("board") or None})
        return columns_of(named.find(actor))

    def run(self, actor: Actor) -> Reply:
        routine = self.find(actor)
        given: dict[str, Any] = self.model_dump(exclude={"name", "board", "by"}, exclude_none=True)
        if not given:
            raise UsageError("Say what to change, with a flag such as --schedule or --paused.")
        timing = routine.schedule, routine.paused
        update(routine, **given | {name: given[name] == "on" for name in given.keys() & {"always", "paused"}})
        if given.keys() & {"title", "body", "assignee"}:
            _check(routine)
        # Otherwise a firing that is owed after downtime would be lost.
        if timing != (routine.schedule, routine.paused):
            schedules.arm(routine)
        record_general(routine.board, actor, "routine_changed", name=routine.name, fields=sorted(given))
        return Reply(f"Changed {routine.name}. {_next_turn(routine)}", _document(routine))


class RemoveRoutine(RoutineCommand):
    """Remove a routine. The cards that it made stay."""

    verb = "remove-routine"

    def run(self, actor: Actor) -> Reply:
        routine = self.find(actor)
        record_general(routine.board, actor, "routine_removed", name=routine.name)
        routine.delete()
        return Reply(f"Removed {self.name}.", {"board": routine.board_id, "name": self.name})


class RunRoutine(RoutineCommand):
    """Fire a routine now, even if nothing has changed. Its schedule stays as it is."""

    verb = "run-routine"

    def run(self, actor: Actor) -> Reply:
        routine = self.find(actor)
        fired = firing.fire(routine, actor)
        if fired.outcome == fired.Outcome.SKIPPED:
            raise RefusalError(f"{routine.name} cannot fire now. {fired.text}")
        return Reply(fired.text, _document(routine))


class ListRoutines(Command):
    """List a board's routines, each with its next turn and its last."""

    verb = "routines"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        routines = list(find_board(self.board, actor).routines.all())
        documents = [_document(routine) for routine in routines]
        rows = (
            [each.name, each.schedule, each.action, _due(each), (document["last_text"] or "").partition("\n")[0]]
            for each, document in zip(routines, documents, strict=True)
        )
        text = table(["NAME", "SCHEDULE", "ACTION", "NEXT", "LAST"], rows)
        return Reply(text if routines else "No routines. `cockpit flow add-routine` makes one.", documents)


def _check(routine: Routine) -> None:
    if routine.action != Routine.Action.CARD:
        if routine.title or routine.body or routine.assignee:
            raise UsageError(f"The action {routine.action} makes no card. Leave out --title, --body and --assignee.")
        if routine.action != Routine.Action.STANDUP and not hasattr(routine.board, "team"):
            raise RefusalError(f"{routine.action} is for a team's board. `cockpit team install FILE` makes one.")
    elif not routine.title:
        raise UsageError("A routine that makes a card needs its --title.")
    elif routine.assignee:
        find_owner(routine.assignee)
        if contracts.needs_input(routine.board, routine.assignee):
            raise UsageError(
                f"{routine.assignee} takes only cards with an input, which a routine has not. Choose another."
            )


def _due(routine: Routine) -> str:
    zone = zone_named(routine.board.time_zone)
    return f"{routine.due_at.astimezone(zone):%a %F %H:%M} {zone.key}" if routine.due_at else "paused"


def _next_turn(routine: Routine) -> str:
    return f"It next fires on {_due(routine)}." if routine.due_at else "It is paused."


def _document(routine: Routine) -> Document:
    last = routine.firings.first()
    stored = ("name", "schedule", "action", "title", "body", "assignee", "always", "paused")
    return {name: getattr(routine, name) for name in stored} | {
        "board": routine.board_id,
        "time_zone": routine.board.time_zone,
        "due_at": epoch(routine.due_at),
        "last_at": epoch(last.at) if last else None,
        "last_outcome": last and last.outcome,
        "last_text": last and last.text,
        "last_card": routine.last_card_id,
    }
