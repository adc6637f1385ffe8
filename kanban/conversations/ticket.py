"""What a conversation's plan says. Nothing here looks at the database."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict

from kanban.flow import fields

SOURCE = "chat"  # Of such a plan.
PROSE = {"title": "Title", "wanted": "Wanted result", "body": "Details", "context": "Context"}


class Ticket(BaseModel):
    """A new ticket, or the changes to one. None leaves a field as it is, and the links are those to be added."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    title: fields.FilledLine | None = None
    wanted: fields.Text | None = None
    body: fields.Text | None = None
    context: fields.Text | None = None
    priority: fields.Priority | None = None
    related: fields.CardIds = []
    parents: fields.CardIds = []
    steer: fields.Text = ""

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def card_fields(self) -> dict[str, Any]:
        return self.model_dump(include={*PROSE, "priority"}, exclude_none=True)

    def lines(self) -> Iterator[str]:
        """For a terminal."""
        labels = PROSE | {"priority": "Priority", "related": "Related to", "parents": "Waits for", "steer": "Steer"}
        for name, value in self.stored().items():
            text = ", ".join(value) if isinstance(value, list) else str(value) or "(cleared)"
            first, *rest = text.splitlines()
            yield from (
                [f"{labels[name]}:", *(f"  | {line}" for line in (first, *rest))]
                if rest
                else [f"{labels[name]}: {first}"]
            )
