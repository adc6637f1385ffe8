"""Read-only lanes: a form may not change a card outside lane `q`, however it names that card."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kanban.errors import ForbiddenError
from kanban.flow.command import Command, Parameter
from kanban.models import Attachment, Card, Lane, Plan
from kanban.prepared import prepared

_NUMBER = TypeAdapter(int)
_lanes_of = prepared(lambda ids: Card.objects.filter(id__in=ids).values_list("lane", flat=True))


def check_lane(command: type[Command], typed: Mapping[str, Iterable[str]]) -> None:
    """`typed` holds the form's texts by flag."""
    reached: list[str] = []
    for parameter in command.parameters():
        names = [text.replace("\0", "").strip() for text in typed.get(parameter.flag, ()) if text]
        if names and (cards := way_to_a_card(parameter)):
            reached += cards(names)
    lanes = {*typed.get("lane", ()), *_lanes_of(reached)}
    allowed = {"", Lane.FOUNDERS, *([Lane.HANDED_OUT] if command.verb == "collapse" else [])}
    if refused := sorted(lanes - allowed):
        raise ForbiddenError(f"Lane {refused[0][:9]} is read-only in the browser. Type the command in a terminal.")


def way_to_a_card(parameter: Parameter) -> Callable[[list[str]], list[str]] | None:
    # A parent is only named: the card that changes is its child.
    if parameter.arg.picks == "card" and parameter.flag != "parent":
        return list
    ways: dict[str, Any] = {"attachment": _by_attachment, "plan": _by_plan}
    return ways.get(parameter.flag)


def _by_attachment(texts: list[str]) -> list[str]:
    numbers = []
    for text in texts:
        # Read as the command reads it, to which "+7" and "7.0" are 7.
        with suppress(ValidationError):
            numbers.append(_NUMBER.validate_python(text))
    attachments = Attachment.objects.filter(id__in=[each for each in numbers if 0 < each < 2**63])
    return list(attachments.values_list("card", flat=True))


def _by_plan(names: list[str]) -> list[str]:
    """A plan is named by its own id, or by its card's."""
    return [*names, *Plan.objects.filter(id__in=names).values_list("card", flat=True)]
