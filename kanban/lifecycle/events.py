from typing import Any

from django.db import models

from kanban.actor import Actor
from kanban.models import Board, Card, Event, Run
from kanban.prepared import write_fields


def update(row: models.Model, **changes: Any) -> None:
    """Writes only these fields, so that a stale copy of the row can undo nothing."""
    for name, value in changes.items():
        setattr(row, name, value)
    write_fields(row, tuple(changes))


def record(card: Card, actor: Actor, kind: str, *, run: Run | None = None, **payload: Any) -> None:
    update(card, version=append(card, actor, kind, run, payload).id)


def append(card: Card, actor: Actor, kind: str, run: Run | None, payload: dict[str, Any]) -> Event:
    return Event.objects.create(
        board_id=card.board_id, card=card, run=run or actor.run, kind=kind, actor=actor.name, payload=payload
    )


def record_general(board: Board | None, actor: Actor, kind: str, **payload: Any) -> None:
    """Something that happened to a board, or with no board to the whole installation."""
    Event.objects.create(board=board, kind=kind, actor=actor.name, payload=payload)
