"""What a form's fields start from, and what they offer."""

from django.http import QueryDict

from kanban.actor import Actor
from kanban.flow.command import Command, Parameter
from kanban.models import Board, Card, Stage
from profiles.models import Profile, Tenant

Value = str | list[str]


def name_in(typed: QueryDict, flag: str) -> str:
    """Fit to look up before the command has checked it: PostgreSQL takes no NUL."""
    return typed.get(flag, "").replace("\0", "")


def current_values(command: type[Command], given: QueryDict, actor: Actor) -> dict[str, Value]:
    """By flag, for the commands that change only what they are given."""
    present = command.present_values({flag: name_in(given, flag) for flag in given}, actor)
    settable = (each for each in command.parameters() if not each.arg.positional and each.name != "board")
    return {each.flag: _as_typed(present[each.name]) for each in settable if each.name in present}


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
