"""Which of a board's own stages shows a card. Stages are only a way of looking: statuses are what automation reads."""

from typing import Any

from kanban.models import Card, Stage, Status
from kanban.prepared import prepared

# Nothing happens to these by itself, so a stage that is mapped to nothing may hold them.
AT_REST = frozenset({Status.TRIAGE, Status.WITH_HUMAN, Status.BLOCKED, Status.DONE})

of_board = prepared(lambda board: Stage.objects.filter(board=board))


def stage_for(board: str, status: str) -> Stage | None:
    return next((stage for stage in of_board(board) if status in stage.statuses), None)


def may_hold(stage: Stage, status: str) -> bool:
    """A verb's stage keeps a card until its status has a stage of its own."""
    if stage.verb:
        return status != Status.ARCHIVED and stage_for(stage.board_id, status) is None
    return not stage.statuses and status in AT_REST


def after_move(card: Card, status: str) -> dict[str, Any]:
    """The change to a card's stage when it moves to this status."""
    if card.stage is None or status == card.status:
        return {}
    return {} if card.stage.verb and status != Status.TRIAGE and may_hold(card.stage, status) else {"stage": None}
