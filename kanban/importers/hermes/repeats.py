"""Cards that an earlier import brought, and that have changed in Hermes since.

One that nobody has changed here follows Hermes. Any other stays as it is, and only gains history.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from django.db import models

from kanban.actor import Actor
from kanban.importers.hermes.history import Story
from kanban.importers.report import Report
from kanban.importers.stage import Stage
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import unfinished_parents
from kanban.lifecycle.moves import move
from kanban.models import Card, Event, ImportedCard, Link, Run, Status
from kanban.models.card import FINISHED, UNFINISHED
from kanban.models.imported import IMPORTED_ACTOR

IMPORTER = Actor("system", IMPORTED_ACTOR)
_QUEUED = (Status.READY, Status.TODO)
_CHANGE_NOTHING = ("commented", "attached")


@dataclass(frozen=True)
class Change:
    key: str
    card_id: str
    seen: dict[str, Any]
    fields: dict[str, Any]
    kept: dict[str, Any]
    gained: list[str]  # Parents, as is the next.
    lost: list[str]
    row_changed: bool


class Changes:
    def __init__(self, stage: Stage) -> None:
        self._scratch = stage.scratch
        self._scratch.execute("CREATE TABLE changes (change)")

    def add(self, key: str, story: Story, fields: dict[str, Any], parents: list[str], *, row_changed: bool) -> None:
        now, before = set(story.seen.parents), set(parents)
        if not story.moved_at:
            del fields["moved_at"]
        seen = json.loads(story.seen.as_json())
        change = Change(
            key, story.id, seen, fields, story.kept, sorted(now - before), sorted(before - now), row_changed
        )
        self._scratch.execute("INSERT INTO changes VALUES (?)", [json.dumps(asdict(change))])

    def __iter__(self) -> Iterator[Change]:
        return (Change(**json.loads(text)) for (text,) in self._scratch.execute("SELECT change FROM changes"))

    def foresee(self, report: Report) -> set[str]:
        """For a dry run. Returns the boards that would gain work."""
        boards = set()
        for change in self:
            card = Card.objects.get(id=change.card_id)
            if _follows(card, change, report) and _makes_work(card, change):
                boards.add(card.board_id)
        return boards

    def apply(self, report: Report) -> set[str]:
        """Under the write lock, once the new rows are stored. Returns the boards that gained work."""
        boards, unsettled = set(), set()
        for change in self:
            card = Card.objects.get(id=change.card_id)
            if change.lost:
                Link.objects.filter(child=card, parent__in=change.lost).delete()
            Link.objects.bulk_create(
                [Link(parent_id=each, child=card) for each in change.gained], ignore_conflicts=True
            )
            if change.gained or change.lost:
                unsettled.add(card.id)
            if _follows(card, change, report):
                if _makes_work(card, change):
                    boards.add(card.board_id)
                if card.status != change.fields["status"]:
                    unsettled.update(card.child_links.values_list("child_id", flat=True))
                # Another card may have taken the key of one that was archived.
                key = "" if card.status == Status.ARCHIVED != change.fields["status"] else card.idempotency_key
                update(card, **_unstaged(Card, change.fields), idempotency_key=key)
            record(card, IMPORTER, "imported", status=card.status, hermes=change.kept)
            ImportedCard.objects.filter(key=change.key).update(seen=change.seen)
        for card_id in sorted(unsettled):
            card = Card.objects.get(id=card_id)
            if card.status in _QUEUED and _was_changed_here(card) and _follow_parents(card):
                boards.add(card.board_id)
        _hold_behind_parents_changed_here(report)
        return boards


def _hold_behind_parents_changed_here(report: Report) -> None:
    """Hermes releases a card when its own copy of a parent is done, and that parent may be unfinished here."""
    for card in Card.objects.filter(status=Status.READY, parent_links__parent__status__in=UNFINISHED).distinct():
        if held_by := [parent.id for parent in unfinished_parents(card) if _was_changed_here(parent)]:
            move(card, Status.TODO, IMPORTER, "dependency_wait")
            report.note("Ready in Hermes, but it waits for a card that is unfinished here", f"{card.id}: {held_by[0]}")


def end_runs(runs: list[dict[str, Any]]) -> None:
    for run in runs:
        Run.objects.filter(id=run["id"]).update(**_unstaged(Run, run))


def _follows(card: Card, change: Change, report: Report) -> bool:
    if not _was_changed_here(card):
        report.counts["updated card"] += 1
        return True
    report.counts["extended card"] += 1
    if change.row_changed:
        detail = f"{card.id}: {card.status} here, {change.kept.get('status') or change.fields['status']} in Hermes"
        report.note("Changed both here and in Hermes, so it stays as it is here and only gains history", detail)
    return False


def _was_changed_here(card: Card) -> bool:
    return Event.objects.filter(card=card).exclude(actor=IMPORTED_ACTOR).exclude(kind__in=_CHANGE_NOTHING).exists()


def _makes_work(card: Card, change: Change) -> bool:
    status = change.fields["status"]
    if status in FINISHED:  # It may release a card that was made here.
        return card.status not in FINISHED and card.child_links.filter(child__status=Status.TODO).exists()
    return status in _QUEUED and (change.row_changed or bool(change.lost))


def _follow_parents(card: Card) -> bool:
    """Hermes does not say where this card belongs, so its parents do. Returns whether it is free to run."""
    waits = bool(unfinished_parents(card))
    if waits and card.status == Status.READY:
        move(card, Status.TODO, IMPORTER, "dependency_wait")
    # Releasing one is left to resuming the board, which the caller pauses.
    return not waits and card.status == Status.TODO


def _unstaged(model: type[models.Model], fields: dict[str, Any]) -> dict[str, Any]:
    def value_of(name: str, value: Any) -> Any:
        field = model._meta.get_field(name)
        if isinstance(field, models.JSONField):
            return json.loads(value)
        is_time = value and isinstance(field, models.DateTimeField)
        return datetime.fromisoformat(value).replace(tzinfo=UTC) if is_time else value

    return {name: value_of(name, value) for name, value in fields.items()}
