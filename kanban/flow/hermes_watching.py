"""Following what happens on a board. Each call gives the news after a cursor, and the command line calls again."""

import json
from datetime import datetime
from typing import Annotated

from django.db.models import QuerySet
from pydantic import Field

from kanban.actor import Actor
from kanban.errors import UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, CardId, Line, Name
from kanban.models import Event
from kanban.queries import documents
from kanban.queries.lookup import find_board, find_card, find_profile
from kanban.visits import newest_event
from profiles.people import time_zone_of

_BATCH = 500
_MAX_VALUE = 200
# Hermes has these, and nothing here is one.
_NEVER_HAPPEN = {
    *("tip_scratch_workspace", "promoted_manual", "reprioritized", "status", "respawn_guarded", "claim_extended"),
    *("claim_rejected", "reclaim_deferred", "block_loop_detected", "completion_blocked_hallucination"),
    "suspected_hallucinated_references",
}


class Following(Command):
    group = "kanban"
    writes = False

    interval: Annotated[float, Field(ge=0, le=3600), Arg("Seconds between looks (0.5).", metavar="SECONDS")] = 0.5
    since: Annotated[int | None, Field(ge=0, lt=2**63), Arg("Start after the event with this id.", metavar="N")] = None

    def news(self, board: str, events: QuerySet[Event], actor: Actor, start: int | None = None) -> Reply:
        """With no cursor, it begins after `start`, or else now."""
        newest = newest_event()
        after = next(cursor for cursor in (self.since, start, newest) if cursor is not None)
        found = list(events.filter(id__gt=after, id__lte=newest).select_related("card")[:_BATCH])
        more, zone = len(found) == _BATCH, time_zone_of(actor.name) if found else None
        listed = [*map(_document, found)]
        lines = [_line(each, datetime.fromtimestamp(each["created_at"], zone)) for each in listed]
        wait = 0 if more else max(self.interval, 0.1)
        cursor = found[-1].id if more else newest
        return Reply("\n".join(lines), {"events": listed, "board": board, "cursor": cursor, "wait": wait})


class Watch(Following):
    """Print a board's events as they happen, until interrupted. With --json, one object a line."""

    verb = "watch"

    board: BoardSlug = None
    assignee: Annotated[Name | None, Arg("Only those of this profile's cards.", metavar="PROFILE")] = None
    tenant: Annotated[Name | None, Arg("Only those of this tenant's cards.")] = None
    kinds: Annotated[Line, Arg("Only these kinds, such as completed,blocked,gave_up.")] = ""

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        events = board.events.exclude(card=None)
        if self.assignee:
            events = events.filter(card__assignee=find_profile(self.assignee))
        if self.tenant:
            events = events.filter(card__tenant=self.tenant)
        if kinds := set(self.kinds.replace(",", " ").split()):
            if kinds <= _NEVER_HAPPEN:
                raise UsageError(f"No event here is of kind {min(kinds)}. Leave out --kinds to see those that are.")
            ours = {kind for kind, theirs in documents.HERMES_KINDS.items() if theirs in kinds}
            events = events.filter(kind__in=kinds | ours)
        return self.news(board.slug, events, actor)


class Tail(Following):
    """Print a card's history, and then its events as they happen, until interrupted."""

    verb = "tail"

    task_id: Annotated[CardId, Arg("The card.", "id", "ID", positional=True, picks="card")]

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.task_id, actor)
        return self.news(card.board_id, card.events.all(), actor, start=0)


def _document(event: Event) -> documents.Document:
    place = {"id": event.id, "task_id": event.card_id, "assignee": event.card and event.card.assignee_id}
    return place | documents.in_hermes_words(documents.event_document(event))


def _line(event: documents.Document, moment: datetime) -> str:
    values = {name: json.dumps(value, ensure_ascii=False) for name, value in (event["payload"] or {}).items() if value}
    facts = (f"{name}={text[:_MAX_VALUE]}{'…' * (len(text) > _MAX_VALUE)}" for name, text in values.items())
    head = f"[{moment:%Y-%m-%d %H:%M:%S}] {event['task_id']} {event['kind']:<18} (@{event['assignee'] or '-'})"
    return " ".join([head, *facts])
