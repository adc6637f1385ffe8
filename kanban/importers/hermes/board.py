"""Staging the cards of one board."""

import hashlib
import json
import re
import sqlite3
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.db.models import TextField
from django.db.models.functions import Cast

from kanban.folders import workspaces_root
from kanban.importers.hermes.cards import CLAIM_COLUMNS, FOLLOWED, People, assignee_of, card_fields
from kanban.importers.hermes.history import History, Seen, Story, Tables
from kanban.importers.hermes.home import SourceBoard
from kanban.importers.hermes.links import Pair, closing_cycles
from kanban.importers.hermes.repeats import Changes
from kanban.importers.hermes.snapshot import HISTORY_TABLES, KNOWN_TABLES
from kanban.importers.hermes.values import Values, as_text, stamp
from kanban.importers.report import Report
from kanban.importers.stage import Stage
from kanban.models import Card, ImportedCard, Link, Status, WorkspaceKind
from kanban.models.card import UNFINISHED

_is_card_id = re.compile("t_[0-9a-f]{8}").fullmatch
_OWN_COLUMNS = ("id", "board_id", "version", "created_by", "created_at", "idempotency_key")


class Arrivals:
    """What every board of one import adds to."""

    def __init__(self, stage: Stage, people: People, report: Report, *, with_deleted: bool) -> None:
        self.with_deleted = with_deleted
        self.forgotten: list[str] = []  # The records of deleted cards that are imported again.
        self.stage, self.people, self.report = stage, people, report
        self.cards = stage.table(Card, (*_OWN_COLUMNS, *FOLLOWED))
        self.links = stage.table(Link, ("parent_id", "child_id"))
        self.history = Tables(stage)
        self.records = stage.table(ImportedCard, ("key", "card_id", "seen"))
        self.changes = Changes(stage)
        self.existing_ids = set(Card.objects.values_list("id", flat=True).iterator())
        self.new_ids: set[str] = set()
        self.keys: set[str] = set()
        self.boards_with_work: set[str] = set()
        self.now = stamp(int(time.time()))


@dataclass(slots=True)
class _Identity:
    key: str
    id: str
    seen: str | None  # None for a new card.
    unfinished: bool
    discarded: bool


class BoardImport:
    def __init__(self, source: SourceBoard, database: sqlite3.Connection, to: Arrivals) -> None:
        self._source, self._database, self._to, self._report = source, database, to, to.report
        self._cards: dict[Any, _Identity] = {}
        self._deleted: set[Any] = set()
        self._identify()

    @property
    def is_empty(self) -> bool:
        return not self._cards

    @property
    def known_card(self) -> str | None:
        """One that an earlier import brought."""
        return next((card.id for card in self._cards.values() if card.seen), None)

    def stage(self, slug: str, *, has_repository: bool) -> None:
        to, database = self._to, self._database
        self._slug, self._has_repository = slug, has_repository
        self._history = History(self._source, database, to.stage, to.history, self._report)
        self._scratch_folders = set(self._source.names_in("workspaces"))
        self._reserve_names()
        self._read_links()
        self._read_keys()
        rows = database.execute("SELECT * FROM tasks ORDER BY rowid")
        columns = [column[0] for column in rows.description]
        for done, row in enumerate(rows):
            task = dict(zip(columns, row, strict=True))
            if card := self._cards.pop(task["id"], None):
                self._stage_card(task, card)
            self._report.progress(f"Board {slug}, cards", done, done + 1 + len(self._cards))
        self._note_what_is_left()

    def _identify(self) -> None:
        prefix = f"{Values().line(self._source.slug, '', 100)}/"
        records = ImportedCard.objects.filter(key__startswith=prefix).annotate(text=Cast("seen", TextField()))
        earlier = {key: (card, seen) for key, card, seen in records.values_list("key", "card_id", "text").iterator()}
        to, homeless = self._to, []
        for source_id, created, status, completed in self._database.execute(
            "SELECT id, created_at, status, completed_at FROM tasks"
        ):
            plain = type(source_id) is str and _is_card_id(source_id)
            key = prefix + (f"{source_id}/{created}" if plain and type(created) is int else _hash((source_id, created)))
            card_id, seen = earlier.pop(key, (source_id, None))
            if key in to.keys:
                self._report.note("A removed board's copy of a card is left out", f"{source_id} in {self._source.name}")
                continue
            if seen and card_id not in to.existing_ids:
                if not to.with_deleted:
                    self._deleted.add(source_id)
                    continue
                to.forgotten.append(key)
                card_id, seen = source_id, None
            to.keys.add(key)
            card = _Identity(key, card_id, seen, status in UNFINISHED, status == "archived" and completed is None)
            self._cards[source_id] = card
            if seen is None and plain and not self._is_taken(card_id):
                to.new_ids.add(card_id)
            elif seen is None:
                homeless.append((source_id, card))
        if self._deleted:
            what = "Cards that were deleted here stay deleted, unless you add --deleted-too"
            self._report.note(what, f"{len(self._deleted):,} of board {self._source.name}")
        for source_id, card in homeless:
            # Not random, so that a dry run names the id that the import will give.
            card.id = next(name for n in count() if not self._is_taken(name := f"t_{_hash((card.key, n))[:8]}"))
            to.new_ids.add(card.id)
            changed = f"{as_text(source_id)} on {self._source.name} is {card.id}"
            self._report.note("A card's id is invalid or taken here, so it has a new one", changed)

    def _is_taken(self, card_id: str) -> bool:
        return card_id in self._to.existing_ids or card_id in self._to.new_ids

    def _reserve_names(self) -> None:
        people, values = self._to.people, Values()
        for assignee, tenant in self._database.execute("SELECT DISTINCT assignee, tenant FROM tasks"):
            people.profiles.reserve([assignee_of(assignee, values)])
            people.tenants.reserve([as_text(tenant).strip()])

    def _read_links(self) -> None:
        self._parents: defaultdict[str, list[str]] = defaultdict(list)
        self._released: defaultdict[str, list[str]] = defaultdict(list)
        self._waiting: set[str] = set()
        new: list[Pair] = []
        for pair in self._database.execute("SELECT DISTINCT parent_id, child_id FROM task_links ORDER BY rowid"):
            parent, child = map(self._cards.get, pair)
            if not (parent and child):
                self._report.note("A link to a card that does not exist is left out", " -> ".join(map(as_text, pair)))
            elif parent.discarded and child.unfinished:
                self._released[child.id].append(parent.id)
            else:
                self._parents[child.id].append(parent.id)
                if not (child.seen and f'"{parent.id}"' in child.seen):
                    new.append((parent.id, child.id))
        existing = Link.objects.filter(child__board=self._slug).values_list("parent_id", "child_id") if new else []
        for parent_id, child_id in sorted(closing_cycles(list(existing), new)):
            self._parents[child_id].remove(parent_id)
            self._report.note("A link that would close a cycle is left out", f"{parent_id} -> {child_id}")
        unfinished = {card.id for card in self._cards.values() if card.unfinished}
        self._waiting = {child for child, parents in self._parents.items() if not unfinished.isdisjoint(parents)}

    def _read_keys(self) -> None:
        live = Card.objects.filter(board=self._slug).exclude(idempotency_key="").exclude(status=Status.ARCHIVED)
        self._live_keys = set(live.values_list("idempotency_key", flat=True))

    def _stage_card(self, task: dict[str, Any], card: _Identity) -> None:
        to, values = self._to, Values()
        seen = Seen(**json.loads(card.seen)) if card.seen else Seen()
        created = (Values() if card.seen else values).time(task["created_at"], "created_at") or 0
        story = Story(task["id"], card.id, self._slug, seen, created, values)
        self._history.read(story)
        digest = _hash({name: value for name, value in task.items() if value and name not in CLAIM_COLUMNS})[:16]
        parents, earlier_parents = self._parents.get(card.id, []), seen.parents
        row_changed = digest != seen.digest
        if not (row_changed or story.has_news or set(parents) != set(earlier_parents)):
            return
        seen.digest, seen.parents = digest, parents
        of_history = len(values.notes)
        waits = card.id in self._waiting
        fields = card_fields(task, story, to.people, waits=waits, has_repository=self._has_repository)
        if released := self._released.get(card.id):
            story.kept["released_by"] = released
            what = "A discarded parent would hold its child for good here, so the link is left out"
            values.note(what, f"waited for {', '.join(released)}")
        if task["id"] != card.id:
            story.kept["id"] = values.text(task["id"], "id")
        if card.seen:
            if not row_changed:
                del values.notes[of_history:]
            to.changes.add(card.key, story, fields, earlier_parents, row_changed=row_changed)
        else:
            self._add_card(task, card, story, fields)
        if row_changed and task["id"] in self._scratch_folders and fields["workspace_kind"] == WorkspaceKind.SCRATCH:
            self._copy_scratch(task["id"], story)
        for what, detail in dict.fromkeys(values.notes):
            self._report.note(what, f"{card.id}: {detail}" if detail else card.id)

    def _add_card(self, task: dict[str, Any], card: _Identity, story: Story, fields: dict[str, Any]) -> None:
        to, values, status = self._to, story.values, fields["status"]
        key = values.line(task["idempotency_key"], "idempotency_key", 200)
        if key and status != Status.ARCHIVED:
            if key in self._live_keys:
                values.note("Another card of its board has its idempotency key, so it has none", key)
                story.kept["idempotency_key"], key = key, ""
            self._live_keys.add(key)
        version = self._history.close(story, {"status": status, "hermes": story.kept}, to.now)
        author = values.line(task["created_by"], "created_by", 64)
        to.cards.add(card.id, self._slug, version, author, stamp(story.created_at), key, *fields.values())
        to.records.add(card.key, card.id, story.seen.as_json())
        for parent_id in story.seen.parents:
            to.links.add(parent_id, card.id)
        if status in (Status.READY, Status.TODO):
            to.boards_with_work.add(self._slug)

    def _copy_scratch(self, name: str, story: Story) -> None:
        folder = self._source.folder / "workspaces" / name
        if folder.is_symlink() or not folder.is_dir():
            story.values.note("A scratch workspace that is not a plain folder is left out")
            return
        if (ours := workspaces_root() / "scratch" / story.id).exists():
            what = "Its scratch folder here stays as it is: copy any newer files from Hermes's"
            story.values.note(what, f"{folder} to {ours}")
            return
        self._report.counts["scratch folder"] += 1
        for path in self._to.stage.files.add_folder(ours, folder):
            story.values.note("What is unreadable, or not a plain file, in a scratch workspace is left out", path)

    def _note_what_is_left(self) -> None:
        database, report, board = self._database, self._report, self._slug
        for table in HISTORY_TABLES:
            ownerless = f"SELECT task_id, count(*) FROM {table} GROUP BY 1 HAVING task_id NOT IN (SELECT id FROM tasks)"
            for card_id, rows in database.execute(ownerless):
                report.note("Left out, as Hermes no longer has the card", f"{card_id}: {rows:,} in {table}")
        for card_id, names in self._history.logs.items():
            if card_id not in self._deleted:
                report.note("Left out, as Hermes no longer has the card", f"{card_id}: {', '.join(names)}")
        listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
        tables = {name for (name,) in listed}
        for table in sorted(tables - KNOWN_TABLES):
            report.note("A table that Hermes 0.19 does not have is left out", f"{table}, on {board}")
        if "kanban_notify_subs" in tables:
            for card_id, platform in database.execute("SELECT task_id, platform FROM kanban_notify_subs"):
                report.note("A chat's subscription to a card is left out", f"{card_id}: {platform}")


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
