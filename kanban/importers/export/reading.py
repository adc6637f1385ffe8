"""Importing an export, into a data folder that has no board. People who are already there are kept."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.conversations import turns
from kanban.errors import RefusalError
from kanban.folders import home
from kanban.importers.export import format
from kanban.importers.export.archive import Archive, opened
from kanban.importers.export.values import Reader, reader_for
from kanban.importers.export.writing import count
from kanban.importers.report import Report
from kanban.importers.sequences import last_id, skip_ids_to
from kanban.importers.stage import Stage, staged, staging
from kanban.lifecycle.events import update
from kanban.lifecycle.moves import queue
from kanban.models import (
    Board,
    Destination,
    Event,
    Installation,
    Job,
    Machine,
    Outcome,
    PortalBrand,
    Run,
    Status,
    Subscription,
)
from kanban.plans import drafting
from kanban.teams.moving import follow_data_folder
from kanban.transaction import write
from profiles.models import Profile, Tenant

_PROFILE_SETTINGS = ("profiles.variable", "profiles.fallback", "profiles.skill")


def import_export(path: Path, report: Report, *, dry_run: bool = False) -> None:
    with opened(path) as archive, staging(dry_run=dry_run) as stage:
        manifest = archive.manifest()
        _require_no_board()
        work = _ExportImport(archive, stage, report)
        for label in format.EXPORTED:
            work.read_table(label, manifest.rows.get(label, 0))
        work.read_files(manifest.files)
        count(report, manifest)
        if dry_run:
            return
        with stage.storing(report, "The export was edited, or something changed here meanwhile."):
            _require_no_board()
            stage.store()
            work.finish()


def _require_no_board() -> None:
    if board := Board.objects.first():
        raise RefusalError(
            f"An export goes into a data folder with no board, and {home()} has {board.slug}. "
            "Set COCKPIT_HOME to a new folder."
        )


class _ExportImport:
    def __init__(self, archive: Archive, stage: Stage, report: Report) -> None:
        self._archive, self._stage, self._report = archive, stage, report
        self._users = {user.username: user for user in User.objects.all()}
        self._profiles = {profile.name: profile for profile in Profile.objects.all()}
        self._same_users: dict[int, int] = {}  # From an exported id to that of the user who is already here.
        self._profile_updates: list[dict[str, Any]] = []
        self._run_ids: set[int] = set()
        self._attachments: list[str] = []

    def read_table(self, label: str, expected: int) -> None:
        fields, withheld = format.fields_of(label), format.WITHHELD.get(label, {})
        model = apps.get_model(label)
        table = self._stage.table(model, [*fields, *withheld])
        readers = [(name, field, self._reader(field)) for name, field in fields.items()]
        stand_ins = [staged(model._meta.get_field(name), value) for name, value in withheld.items()]
        try:
            for done, (where, row) in enumerate(self._archive.rows(label, expected)):
                if not row.keys() <= fields.keys():
                    raise RefusalError(
                        f"{where} has the field {min(row.keys() - fields.keys())[:70]}, which is unknown here. "
                        "Upgrade this cockpit to the version that wrote it."
                    )
                values = dict(self._values(where, row, readers))
                if self._is_wanted(label, row, values):
                    table.add(*values.values(), *stand_ins)
                self._report.progress(label, done, expected)
            table.flush()
        except sqlite3.IntegrityError:
            raise self._archive.fault(f"{format.table_file(label)} has two rows with one id") from None

    def read_files(self, expected: int) -> None:
        logs = [
            name for name in self._archive.names if (at := format.LOG.fullmatch(name)) and int(at[1]) in self._run_ids
        ]
        names = [*(name for name in self._attachments if name in self._archive.names), *sorted(logs)]
        if len(names) != expected:
            raise self._archive.fault(f"it has {len(names):,} files, and {format.MANIFEST} says {expected:,}")
        if self._run_ids and not self._stage.dry_run:
            # A run that was started here must never find an imported run's folder.
            with write(quietly=True):
                _require_no_board()
                skip_ids_to(Run, max(self._run_ids))
        for done, name in enumerate(names):
            with self._archive.open(name) as file:
                self._stage.files.add(home() / name, [file])
            self._report.progress("files", done, expected)

    def finish(self) -> None:
        for row in self._profile_updates:
            Profile.objects.filter(name=row["name"]).update(**row)
        follow_data_folder(apps, even_if_missing=True)
        Installation.objects.update_or_create(defaults={"paused": True})
        Destination.objects.update(cursor=last_id(Event))  # Old events are no news.
        for run in Run.objects.filter(ended_at=None).select_related("card"):
            if run.card and run.card.status == Status.RUNNING:
                queue(run.card, DISPATCHER, "reclaimed", run=run, says={"reason": "it was exported while it ran"})
            now = timezone.now()
            update(run, closed_at=run.closed_at or now, ended_at=now, outcome=Outcome.STOPPED)
            if run.conversation:
                turns.conclude(run.conversation, run, go_on=False)
            if run.plan and run.plan.is_open:
                drafting.conclude(run.plan, run, go_on=True)

    def _reader(self, field: "models.Field[Any, Any]") -> Reader:
        """Numbered rows keep their ids, unless their table already has some. The stage numbers events."""
        read = reader_for(field)
        target = field.target_field if isinstance(field, models.ForeignKey) else field
        if not isinstance(target, models.AutoField) or target.model is Event:
            return read
        after = target.model._default_manager.aggregate(top=models.Max("pk", default=0))["top"]
        same = self._same_users if target.model is User else {}
        return (lambda value: same.get(read(value)) or value + after) if after else read

    def _values(self, where: str, row: dict[str, Any], readers: list[Any]) -> Iterator[tuple[str, Any]]:
        for name, field, read in readers:
            value = row.get(name)
            try:
                if value is not None:
                    yield name, read(value)
                elif name in row and field.null:
                    yield name, None
                elif name in row or field.primary_key or (field.get_default() is None and not field.null):
                    raise ValueError("it must have a value")
                else:  # An earlier version did not have this field.
                    yield name, staged(field, field.get_default())
            except (ValueError, TypeError, OverflowError, ValidationError) as error:
                raise self._archive.fault(f"{where} has {name} {value!r:.70}, and {error}") from None

    def _is_wanted(self, label: str, row: dict[str, Any], values: dict[str, Any]) -> bool:
        """Whether to add the row, whose `values` this may change."""
        match label:
            case "auth.user" if user := self._users.get(values["username"]):
                if user.is_superuser != values["is_superuser"]:
                    raise RefusalError(f"The user {user.username} has another role here. Use a new data folder.")
                self._same_users[row["id"]] = user.id
                return False
            case "auth.user":
                what = "A user has no password here: `cockpit user link NAME` signs them in"
                self._report.note(what, values["username"])
            case "profiles.tenant":
                return not Tenant.objects.filter(slug=values["slug"]).exists()
            case "profiles.tenantuser":
                return values["user_id"] not in self._same_users.values()
            case "profiles.profile":
                return self._wants_profile(row, values)
            case _ if label in _PROFILE_SETTINGS:
                return not ((here := self._profiles.get(values["profile_id"])) and here.engine)
            case "kanban.subscription":
                return not Subscription.objects.filter(profile=values["profile_id"]).exists()
            case "kanban.portalbrand":
                return not PortalBrand.objects.filter(tenant=values["tenant_id"]).exists()
            case "kanban.machine":
                return not Machine.objects.filter(id=values["id"]).exists()
            case "kanban.job":
                return not Job.objects.filter(key=values["key"]).exists()
            case "kanban.team":
                what = "A team's folder is not in an export: copy it from the old data folder to this one"
                self._report.note(what, f"teams/{values['slug']}")
            case "kanban.attachment":
                self._attachments.append(f"attachments/{values['card_id']}/{values['key']}")
            case "kanban.run":
                self._run_ids.add(values["id"])
                if values["ended_at"] is None and (chat := values["conversation_id"]):
                    self._report.note("A reply that was being written is stopped", chat)
                elif values["ended_at"] is None:
                    self._report.note("A run that was live is ended, and its card is queued again", values["card_id"])
        return True

    def _wants_profile(self, row: dict[str, Any], values: dict[str, Any]) -> bool:
        here = self._profiles.get(values["name"])
        if here is None:
            if values["is_owner"] and any(profile.is_owner for profile in self._profiles.values()):
                self._report.note("This data folder keeps its owner, so another is an ordinary founder", row["name"])
                values["is_owner"] = False
            return True
        if here.engine:
            self._report.note("A profile that was already here stays as it is", here.name)
        settings = {"name": here.name} if here.engine else {name: row[name] for name in row if name != "is_owner"}
        self._profile_updates.append(settings | {"user_id": here.user_id or values["user_id"]})
        return False
