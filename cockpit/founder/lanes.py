"""Read-only lanes: a form may not change a card outside lane `q`, however it names that card."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from django.db.models import Q
from pydantic import TypeAdapter, ValidationError

from kanban.errors import ForbiddenError
from kanban.flow.command import Command, Parameter
from kanban.models import Attachment, Card, Lane, Plan

_NUMBER = TypeAdapter(int)


def check_lane(command: type[Command], typed: Mapping[str, Iterable[str]]) -> None:
    """`typed` holds the form's texts by flag."""
    reached = Q()
    for parameter in command.parameters():
        names = [text.replace("\0", "").strip() for text in typed.get(parameter.flag, ()) if text]
        if names and (cards := way_to_a_card(parameter)):
            reached |= cards(names)
    lanes = {*typed.get("lane", ()), *(Card.objects.filter(reached).values_list("lane", flat=True) if reached else ())}
    allowed = {"", Lane.FOUNDERS, *([Lane.HANDED_OUT] if command.verb == "collapse" else [])}
    if refused := sorted(lanes - allowed):
        raise ForbiddenError(f"Lane {refused[0][:9]} is read-only in the browser. Type the command in a terminal.")


def way_to_a_card(parameter: Parameter) -> Callable[[list[str]], Q] | None:
    # A parent is only named: the card that changes is its child.
    if parameter.arg.picks == "card" and parameter.flag != "parent":
        return lambda ids: Q(id__in=ids)
    ways: dict[str, Any] = {"attachment": _by_attachment, "plan": _by_plan}
    return ways.get(parameter.flag)


def _by_attachment(texts: list[str]) -> Q:
    numbers = []
    for text in texts:
        # Read as the command reads it, to which "+7" and "7.0" are 7.
        with suppress(ValidationError):
            numbers.append(_NUMBER.validate_python(text))
    return Q(id__in=Attachment.objects.filter(id__in=[each for each in numbers if 0 < each < 2**63]).values("card"))


def _by_plan(names: list[str]) -> Q:
    """A plan is named by its own id, or by its card's."""
    return Q(id__in=names) | Q(id__in=Plan.objects.filter(id__in=names).values("card"))
