"""Status reports. Making one is a read; marking it is what moves "since the last report"."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated

from django.utils import timezone
from pydantic import Field
from pydantic_core import to_jsonable_python

from kanban.actor import Actor
from kanban.durations import parse_duration
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, Line
from kanban.lifecycle.events import record_general
from kanban.queries.lookup import find_board
from kanban.queries.report import Report, last_report, report_of
from kanban.queries.report_text import markdown_of
from kanban.visits import newest_event
from profiles.people import time_zone_of


class ShowReport(Command):
    """Write a board's status report in Markdown. It moves nothing: `cockpit report` also marks it as made."""

    verb = "report"
    writes = False

    board: BoardSlug = None
    since: Annotated[
        Line,
        Arg("A time, such as 2026-05-14T09:00, or an age, such as 24h. By default, the last report.", metavar="TIME"),
    ] = ""

    def run(self, actor: Actor) -> Reply:
        report = self.report(actor)
        text = markdown_of(report)
        return Reply(text, to_jsonable_python(report) | {"markdown": text})

    def report(self, actor: Actor) -> Report:
        zone = time_zone_of(actor.name)
        return report_of(find_board(self.board, actor), zone, _moment(self.since, zone) if self.since else None)


class MarkReported(Command):
    """Record that a board's report was made. The next one starts here."""

    verb = "mark-reported"

    board: BoardSlug = None
    through: Annotated[
        int | None, Field(ge=0), Arg("The newest event that the report covered. By default, all.", metavar="EVENT")
    ] = None

    def run(self, actor: Actor) -> Reply:
        board, newest = find_board(self.board, actor), newest_event()
        through = newest if self.through is None else self.through
        if through > newest:
            raise RefusalError(f"The newest event is {newest}. Leave --through out, or give the report's own.")
        if (last := last_report(board)) and last.payload["through"] > through:
            through = last.payload["through"]  # A page that was left open must not take the mark back.
        record_general(board, actor, "reported", through=through)
        return Reply(f"The next report of {board.slug} starts here.", {"board": board.slug, "through": through})


def _moment(text: str, zone: tzinfo) -> datetime:
    try:
        if text[-1].lower() in "dhms":
            moment = timezone.now() - timedelta(seconds=parse_duration(text))
        else:
            moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC).astimezone(zone)
    except (ValueError, OverflowError):
        raise UsageError(
            f"--since: {text[:40]!r} is not a time. Give one such as 2026-05-14T09:00, or an age such as 24h or 7d."
        ) from None
    if moment > timezone.now():
        raise UsageError(f"--since: {text} is in the future. Give an earlier time.")
    return moment
