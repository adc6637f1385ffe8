"""A board's cards in its own stages. A status that no stage shows gets a column too, so that no card is hidden."""

from collections import defaultdict
from typing import Any

from django.db.models import Count, QuerySet

from kanban.models import Card, Stage, Status
from kanban.prepared import prepared_for_each
from kanban.queries.columns import Column, by_status
from kanban.queries.views import NOBODY, View


@prepared_for_each
def _placed(board: str, view: View) -> QuerySet[Card, Any]:
    return view.cards(board).filter(stage__isnull=False).values_list("stage", "status").annotate(cards=Count("*"))


def by_stage(board: str, view: View, stages: list[Stage]) -> list[Column]:
    # By subtraction, since the index that counts a board's cards does not hold their stages.
    unplaced = {column.status: column.count for column in by_status(board, view) if column.status}
    placed: dict[int, dict[Status, int]] = defaultdict(dict)
    for stage_id, status, count in _placed(board, view):
        if status in unplaced:
            placed[stage_id][Status(status)] = count
            unplaced[status] -= count

    elsewhere = view.narrowed("stage", NOBODY)
    columns = []
    for stage in stages:
        if stage.statuses:
            counts = {Status(each): unplaced.pop(each) for each in stage.statuses if each in unplaced}
            columns.append(Column(board, elsewhere, counts, stage=stage))
        else:
            columns.append(Column(board, view.narrowed("stage", str(stage.id)), placed[stage.id], stage=stage))
    rest = [Column(board, elsewhere, {status: count}, status) for status, count in unplaced.items() if count > 0]
    # What has not been sorted yet comes first.
    first = [column for column in rest if column.status == Status.TRIAGE]
    every = [*first, *columns, *(column for column in rest if column not in first)]
    chosen = view.chosen("stage")
    return [column for column in every if not chosen or column.view.chosen("stage")[0] in chosen]
