"""A card's runs, events, comments and files. Only those that an earlier import has not seen are staged."""

import json
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from kanban.folders import run_folder
from kanban.importers.hermes.home import SourceBoard
from kanban.importers.hermes.values import Values, as_text, stamp
from kanban.importers.report import Report
from kanban.importers.sequences import last_id, skip_ids_to
from kanban.importers.stage import Stage
from kanban.models import Attachment, Comment, Event, Outcome, Result, Run
from kanban.models.attachment import new_file_key
from kanban.models.imported import IMPORTED_ACTOR, IMPORTED_MACHINE
from kanban.transaction import write

RUN_COLUMNS = (
    *("id", "card_id", "board_id", "machine_id", "engine", "mark", "profile", "started_at", "heartbeat_at"),
    *("closed_at", "ended_at", "seconds", "outcome", "result", "summary", "metadata", "error"),
)
_OUTCOMES = frozenset(Outcome.values)
_RESULTS = {"completed": Result.COMPLETED.value, "blocked": Result.BLOCKED.value}
_NEAREST_OUTCOMES = {"scheduled": "blocked", "done": "completed", "released": "reclaimed"}
_GIVE_A_REASON = {"blocked", "gave_up", "scheduled", "block_loop_detected"}
_MOVE_NOTHING = {"commented", "attached", "heartbeat"}
_STILL_RUNNING = "It was still running in Hermes when it was imported."
_LOG_NAME = re.compile(r"(.+)\.log(?:\.(\d{1,9}))?")


@dataclass
class Seen:
    """What has been imported of one card, in Hermes's ids."""

    digest: str = ""  # Of its own row.
    event: int = 0  # The newest, as is the next.
    comment: int = 0
    runs: dict[str, int] = field(default_factory=dict)  # Each with its id here.
    open_runs: list[int] = field(default_factory=list)
    files: list[int] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)  # By their ids here.

    def as_json(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if value})


@dataclass
class Story:
    """One card on its way in, and what its history says about it."""

    source_id: Any
    id: str
    board: str
    seen: Seen
    created_at: float
    values: Values
    moved_at: float = 0
    reason: str = ""
    summary: str = ""
    metadata: str = "{}"
    has_news: bool = False
    kept: dict[str, Any] = field(default_factory=dict)  # What has no place here but its `imported` event.


class Tables:
    def __init__(self, stage: Stage) -> None:
        self.runs = stage.table(Run, RUN_COLUMNS)
        told = ("id", "board_id", "card_id", "run_id", "kind", "actor", "payload", "created_at")
        self.events = stage.table(Event, told)
        self.comments = stage.table(Comment, ("card_id", "run_id", "author", "body", "created_at"))
        described = ("card_id", "key", "filename", "content_type", "size", "uploaded_by", "created_at")
        self.attachments = stage.table(Attachment, described)
        self.last_event = 0
        self.last_dry_run = 0  # A dry run sets no ids aside, and only counts them.
        self.ended_runs: list[dict[str, Any]] = []  # Those that were live in Hermes at an earlier import.


class History:
    """Of one board. Its rows keep their order, by being numbered as Hermes has them from a new start."""

    def __init__(self, source: SourceBoard, database: sqlite3.Connection, stage: Stage, to: Tables, report: Report):
        self._source, self._database, self._stage, self._to, self._report = source, database, stage, to, report
        self._events_after = to.last_event
        to.last_event += self._highest("task_events")
        self._sound_kinds: set[str] = set()
        self._with_files = {card for (card,) in database.execute("SELECT task_id FROM task_attachments")}
        self.logs: defaultdict[str, list[str]] = defaultdict(list)
        found = filter(None, map(_LOG_NAME.fullmatch, source.names_in("logs")))
        for match in sorted(found, key=lambda match: -int(match[2] or 0)):  # A rotated log is older.
            self.logs[match[1]].append(match[0])

    def read(self, story: Story) -> None:
        is_new = not story.seen.digest
        workers, logged_run = self._runs(story)
        self._events(story)
        self._comments(story, workers)
        if story.source_id in self._with_files:
            self._attachments(story)
        if (names := self.logs.pop(story.source_id, None)) and (logged_run or is_new):
            self._log(story, names, logged_run)

    def close(self, story: Story, payload: dict[str, Any], now: str | None) -> int:
        """Adds the event that says how the card arrived, and returns its number on the stage."""
        self._to.last_event += 1
        row = (story.board, story.id, None, "imported", IMPORTED_ACTOR, json.dumps(payload), now)
        self._to.events.add(self._to.last_event, *row)
        return self._to.last_event

    def _highest(self, table: str) -> int:
        return int(self._database.execute(f"SELECT max(id) FROM {table}").fetchone()[0] or 0)

    @cached_property
    def _runs_after(self) -> int:
        """Runs' ids name their folders, so they are set aside before any log is copied."""
        highest = self._highest("task_runs")
        if self._stage.dry_run:
            self._to.last_dry_run += highest
            return self._to.last_dry_run - highest
        with write(quietly=True):
            last = last_id(Run)
            skip_ids_to(Run, last + highest)
        return last

    def _runs(self, story: Story) -> tuple[list[tuple[str, float, int]], int | None]:
        """Returns who worked from when in which run, and the newest run that is news."""
        seen, workers, newest = story.seen, [], None
        for row in self._database.execute(
            "SELECT id, profile, started_at, last_heartbeat_at, ended_at, coalesce(outcome, status), summary, "
            "metadata, error FROM task_runs WHERE task_id = ? ORDER BY id",
            [story.source_id],
        ).fetchall():
            number, is_open = row[0], row[4] is None
            is_new, has_ended = str(number) not in seen.runs, number in seen.open_runs and not is_open
            if is_new:
                seen.runs[str(number)] = self._runs_after + number
            # Old runs are read for what they say about the card, but nothing about them is noted twice.
            run, started = self._run(story, row, story.values if is_new or has_ended else Values())
            workers.append((run["profile"], started, run["id"]))
            if is_new:
                self._to.runs.add(*run.values())
                seen.open_runs += [number] * is_open
            elif has_ended:
                self._to.ended_runs.append(run)
                seen.open_runs.remove(number)
            if is_new or has_ended:
                story.has_news, newest = True, run["id"]
        return workers, newest

    def _run(self, story: Story, row: tuple[Any, ...], values: Values) -> tuple[dict[str, Any], float]:
        number, profile, started, heartbeat, ended, told, summary, metadata, error = row
        where = f"run {number}"
        started = values.time(started, where) or story.created_at
        heartbeat = values.time(heartbeat, where)
        summary, error, told = values.text(summary, where), values.text(error, where), values.line(told, where, 64)
        facts, metadata = values.object(metadata, where)
        outcome = told
        if ended is None:
            outcome, error = Outcome.STOPPED.value, error or _STILL_RUNNING
            values.note("A run that was live in Hermes is ended here as reclaimed", where)
        elif told not in _OUTCOMES:
            outcome = _NEAREST_OUTCOMES.get(told) or str(facts.get("trigger_outcome"))
            outcome = outcome if outcome in _OUTCOMES else Outcome.CRASHED.value
            values.note("An outcome that runs here do not have is changed", f"{where}, {told} to {outcome}")
            story.kept.setdefault("outcomes", {})[str(story.seen.runs[str(number)])] = told
        ended = values.time(ended, where) or heartbeat or started
        if outcome == Outcome.COMPLETED:
            story.summary, story.metadata = summary, metadata
        story.reason = summary if outcome == Outcome.BLOCKED else ""
        ours = (story.seen.runs[str(number)], story.id, story.board, IMPORTED_MACHINE, "hermes", 0)
        times = (stamp(started), stamp(heartbeat), stamp(ended), stamp(ended), max(ended - started, 0))
        ending = (outcome, _RESULTS.get(outcome, ""), summary, metadata, error)
        return dict(zip(RUN_COLUMNS, (*ours, values.line(profile, where, 64), *times, *ending), strict=True)), started

    def _events(self, story: Story) -> None:
        seen, add, now, of_last_run = story.seen, self._to.events.add, time.time(), story.reason
        for number, run, kind, payload, created in self._database.execute(
            "SELECT id, run_id, kind, payload, created_at FROM task_events WHERE task_id = ? ORDER BY id",
            [story.source_id],
        ):
            is_new, where = number > seen.event, f"event {number}"
            if not is_new and kind not in _GIVE_A_REASON:
                continue
            values = story.values if is_new else Values()
            said, payload = values.object(payload, where)
            if kind in _GIVE_A_REASON:
                reason = str(said.get("reason") or said.get("error") or "")
                story.reason = f"Hermes gave up: {reason}" if reason and kind == "gave_up" else reason or of_last_run
            if not is_new:
                continue
            if "run_id" in said and (here := seen.runs.get(str(said["run_id"]))) and here != said["run_id"]:
                payload = json.dumps(said | {"run_id": here})
            created = values.time(created, where) or story.created_at
            if kind not in self._sound_kinds and kind == (kind := values.line(kind, where, 40)):
                self._sound_kinds.add(kind)
            run = seen.runs.get(str(run)) if run else None
            add(self._events_after + number, story.board, story.id, run, kind, IMPORTED_ACTOR, payload, stamp(created))
            seen.event, story.has_news = number, True
            if kind not in _MOVE_NOTHING and created < now:
                story.moved_at = created

    def _comments(self, story: Story, workers: list[tuple[str, float, int]]) -> None:
        values = story.values
        for number, author, body, created in self._database.execute(
            "SELECT id, author, body, created_at FROM task_comments WHERE task_id = ? AND id > ? ORDER BY id",
            [story.source_id, story.seen.comment],
        ):
            where = f"comment {number}"
            author, created = values.line(author, where, 64), values.time(created, where) or story.created_at
            # A comment with a run is quoted to later agents as an agent's, not as a founder's.
            run = max((run for name, started, run in workers if name == author and started <= created), default=None)
            self._to.comments.add(story.id, run, author, values.text(body, where), stamp(created))
            story.seen.comment, story.has_news = number, True

    def _attachments(self, story: Story) -> None:
        values = story.values
        for number, filename, stored, content_type, size, author, created in self._database.execute(
            "SELECT id, filename, stored_path, content_type, size, uploaded_by, created_at FROM task_attachments "
            "WHERE task_id = ? ORDER BY id",
            [story.source_id],
        ):
            if number in story.seen.files:
                continue
            where = f"attachment {number}"
            # The stored path is that of the machine that it was attached on.
            names = (PureWindowsPath(as_text(stored)).name, as_text(filename))
            found = (self._source.file("attachments", as_text(story.source_id), name) for name in names)
            filename = values.line(filename, where, 300) or "file"
            if (path := next(filter(None, found), None)) is None:
                self._report.note("An attachment's file is missing or unreadable", f"{story.id}: {filename}")
                continue
            described = (filename, values.line(content_type, where, 200), values.line(author, where, 64))
            if (copied := self._attach(story, [path], *described, values.time(created, where))) != size:
                values.note("An attachment is not the size that Hermes recorded", f"{filename}, {copied} of {size}")
            story.seen.files.append(number)
            story.has_news = True

    def _attach(self, story: Story, paths: list[Path], name: str, kind: str, author: str, at: float | None) -> int:
        key = new_file_key()
        size = self._stage.files.add(Attachment(card_id=story.id, key=key).path, _opened(paths))
        self._to.attachments.add(story.id, key, name, kind, size, author, stamp(at or story.created_at))
        return size

    def _log(self, story: Story, names: list[str], run: int | None) -> None:
        """Hermes keeps one log for all of a card's runs, so the newest gets it."""
        paths = [path for name in names if (path := self._source.file("logs", name))]
        if len(paths) < len(names):
            story.values.note("A log that is unreadable, or a link to elsewhere, is left out")
        if paths and run:
            self._stage.files.add(run_folder(run) / "agent" / "stdout.log", _opened(paths))
            self._report.counts["log"] += 1
        elif paths:
            self._attach(story, paths, "hermes.log", "text/plain", IMPORTED_ACTOR, None)
            story.values.note("A log with no run became the attachment hermes.log")


def _opened(paths: list[Path]) -> Iterator[IO[bytes]]:
    for path in paths:
        with path.open("rb") as part:
            yield part
