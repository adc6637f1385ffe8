"""What a form's fields start from, and what they offer."""

from django.http import QueryDict

from kanban.actor import Actor
from kanban.flow.boards import SetBoard
from kanban.flow.command import Command, Parameter
from kanban.flow.editing import Edit
from kanban.flow.hosting import SetHosting
from kanban.flow.routines import EditRoutine
from kanban.flow.stages import SetStages
from kanban.hosting.adapter import hosting_of
from kanban.models import Board, Card, Routine, Stage
from kanban.queries.lookup import find_board, find_card
from profiles.models import Profile, Tenant

Value = str | list[str]


def name_in(typed: QueryDict, flag: str) -> str:
    """Fit to look up before the command has checked it: PostgreSQL takes no NUL."""
    return typed.get(flag, "").replace("\0", "")


def current_values(command: type[Command], given: QueryDict, actor: Actor) -> dict[str, Value]:
    """By flag, for the commands that change only what they are given."""
    row: Card | Board | Routine
    special: dict[str, Value]
    if command is Edit:
        row = find_card(name_in(given, "id"), actor)
        special = {"workspace": f"{row.workspace_kind}:{row.workspace_path}".removesuffix(":")}
    elif command is SetHosting:
        row = find_board(name_in(given, "slug"), actor)
        special = {name: _as_typed(value) for name, value in SetHosting.values_of(hosting_of(row.slug)).items()}
    elif command is SetBoard:
        row = find_board(name_in(given, "slug"), actor)
        special = {"max_running": str(row.max_running or 0)}
    elif command is SetStages:
        row = find_board(name_in(given, "board"), actor)
        special = {"stages": [stage.as_typed for stage in row.stages.all()]}
    elif command is EditRoutine:
        named = EditRoutine.from_values({"name": given.get("routine"), "board": given.get("board") or None})
        row, special = named.find(actor), {}
    else:
        return {}
    stored = {each.name: each.value_from_object(row) for each in row._meta.concrete_fields} | special
    settable = (
        each for each in command.parameters() if each.name in stored.keys() - {"board"} and not each.arg.positional
    )
    return {each.flag: _as_typed(stored[each.name]) for each in settable}


def _as_typed(value: object) -> Value:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return value
    # A browser turns a lone CR into a line end, which must not count as an edit.
    return "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n")


def options_for(parameter: Parameter, card_id: str) -> list[tuple[str, str]]:
    """Values with their labels."""
    match parameter.arg.picks:
        case "board":
            return list(Board.objects.filter(archived=False).values_list("slug", "name"))
        case "stage":
            stages = Stage.objects.filter(board__cards=card_id) if card_id else Stage.objects.all()
            placed = Card.objects.filter(id=card_id, stage__isnull=False).values_list("status", flat=True)
            return [*dict.fromkeys(stages.values_list("name", "name")), *((status, "None") for status in placed)]
        case "tenant":
            return [(tenant.slug, str(tenant)) for tenant in Tenant.objects.all()]
        case "profile":
            profiles = Profile.objects.exclude(user__is_active=False).values_list("name", "engine")
            return [(name, f"{name} ({engine or 'person'})") for name, engine in profiles]
    return [(choice, choice) for choice in parameter.choices]
