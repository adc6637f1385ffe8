"""A whole Hermes home, all at once or not at all."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from django.utils import timezone

from kanban.errors import RefusalError
from kanban.flow.fields import MAX_LINE
from kanban.importers.hermes.board import Arrivals, BoardImport
from kanban.importers.hermes.cards import People
from kanban.importers.hermes.home import SourceBoard, boards_of, current_board_of
from kanban.importers.hermes.names import Names
from kanban.importers.hermes.repeats import IMPORTER, end_runs
from kanban.importers.hermes.snapshot import snapshot
from kanban.importers.hermes.values import Values
from kanban.importers.hermes.workspaces import absolute, repository_around
from kanban.importers.report import Report
from kanban.importers.stage import Stage, staging
from kanban.lifecycle.events import record_general, update
from kanban.models import Board, Card, ImportedCard, ImportedName, Job, Machine
from kanban.models.imported import IMPORTED_MACHINE
from kanban.queries.board_life import DELETING
from profiles.models import Profile, Tenant

# The authors that Hermes's command line and dashboard give a person's card.
_PEOPLE = ("user", "dashboard")
_BATCH = 500


def import_home(
    root: Path, profiles: Mapping[str, str], report: Report, *, dry_run: bool = False, with_deleted: bool = False
) -> None:
    """`profiles` are those in the home, with their descriptions. `with_deleted` brings back what was deleted here."""
    with staging(dry_run=dry_run) as stage:
        work = _HomeImport(stage, profiles, report, with_deleted=with_deleted)
        work.read(boards_of(root))
        report.current_board = work.new_board_from(current_board_of(root))
        if dry_run:
            work.pause(work.to.changes.foresee(report))
            return
        with stage.storing(report, "Something may have changed here meanwhile: run the import again."):
            work.store()


class _HomeImport:
    def __init__(self, stage: Stage, profiles: Mapping[str, str], report: Report, *, with_deleted: bool) -> None:
        def names(kind: ImportedName.Kind, model: type[Board | Profile | Tenant]) -> Names:
            return Names(kind, model.objects.values_list("pk", flat=True), report)

        self._stage, self._described, self._report = stage, profiles, report
        self._slugs = names(ImportedName.Kind.BOARD, Board)
        self._profiles = names(ImportedName.Kind.PROFILE, Profile)
        self._tenants = names(ImportedName.Kind.TENANT, Tenant)
        founders = frozenset([*_PEOPLE, *Profile.objects.exclude(user=None).values_list("name", flat=True)])
        self.to = Arrivals(stage, People(self._profiles, self._tenants, founders), report, with_deleted=with_deleted)
        self._new_boards: list[Board] = []
        report.counts.update(dict.fromkeys(["board", "card", "link", "comment", "event", "run", "attachment"], 0))

    def read(self, sources: list[SourceBoard]) -> None:
        self._slugs.reserve(source.name for source in sources)
        for name in self._described:
            if not self._stays_deleted(self._profiles, name):
                self._profiles.name_for(name)
        for source in sources:
            self._report.step(f"Reading board {source.name}.")
            if not source.database.exists():
                if not self._stays_deleted(self._slugs, source.name):
                    self._board_for(source, None)
                continue
            with snapshot(source.database, self._stage.folder) as database:
                cards = BoardImport(source, database, self.to)
                if cards.is_empty and self._stays_deleted(self._slugs, source.name):
                    continue
                board = self._board_for(source, cards.known_card)
                if Job.objects.filter(kind=DELETING, payload__board=board.slug).exists():
                    raise RefusalError(f"Board {board.slug} is being deleted here. Wait for that to end.")
                cards.stage(board.slug, has_repository=bool(board.repository))
        self._count()

    def new_board_from(self, name: str) -> str:
        slug = self._slugs.given.get(name)
        return next((board.slug for board in self._new_boards if board.slug == slug and not board.archived), "")

    def store(self) -> None:
        Board.objects.bulk_create(self._new_boards)
        Profile.objects.bulk_create(self._new_profiles, ignore_conflicts=True)
        Tenant.objects.bulk_create(self._new_tenants, ignore_conflicts=True)
        if self.to.history.runs.count:
            Machine.objects.get_or_create(id=IMPORTED_MACHINE, defaults={"name": "Hermes", "max_runs": 0})
        for names in (self._slugs, self._profiles, self._tenants):
            names.remember()
        for board in self._new_boards:
            record_general(board, IMPORTER, "board_created")
        for start in range(0, len(self.to.forgotten), _BATCH):
            ImportedCard.objects.filter(key__in=self.to.forgotten[start : start + _BATCH]).delete()
        self._stage.store()
        end_runs(self.to.history.ended_runs)
        self.pause(self.to.changes.apply(self._report))

    def pause(self, with_changed_work: set[str]) -> None:
        """A board that was already here is paused only if the import gives it something to run."""
        self._report.paused = [board.slug for board in self._new_boards if not board.archived]
        for board in Board.objects.filter(slug__in=self.to.boards_with_work | with_changed_work, paused=False):
            self._report.paused.append(board.slug)
            self._report.note("A board that was running is paused, as it gained cards that could run", board.slug)
            if not self._stage.dry_run:
                update(board, paused=True)
                record_general(board, IMPORTER, "paused")

    def _stays_deleted(self, names: Names, source: str) -> bool:
        return source in names.earlier and names.earlier[source] not in names.existing and not self.to.with_deleted

    def _board_for(self, source: SourceBoard, known_card: str | None) -> Board:
        if known_card:  # Also when Hermes has since removed the board, and so renamed its folder.
            return Card.objects.select_related("board").get(id=known_card).board
        name = Values().text(source.name, "")
        # A board with cards of its own keeps them to itself, along with its reviewer, checks and tenants.
        slug = self._slugs.name_for(name, may_share=not Card.objects.filter(board=name).exists())
        if board := Board.objects.filter(slug=slug).first():
            if name not in self._slugs.earlier:
                self._report.note("An empty board that was already here takes the cards, and keeps its settings", slug)
                self.to.boards_with_work.add(slug)
            return board
        if not (board := next((board for board in self._new_boards if board.slug == slug), None)):
            board = self._new_board(source, slug)
            self._new_boards.append(board)
        return board

    def _new_board(self, source: SourceBoard, slug: str) -> Board:
        settings, values = source.settings(), Values()
        created = values.time(settings.get("created_at"), "created_at")
        board = Board(
            slug=slug,
            name=values.line(settings.get("name"), "name", 200) or slug.replace("-", " ").replace("_", " ").title(),
            description=values.text(settings.get("description"), "description"),
            created_at=datetime.fromtimestamp(created, UTC) if created else timezone.now(),
            paused=True,
            archived=source.removed or bool(settings.get("archived")),
        )
        if board.archived:
            values.note("A board that Hermes had removed or archived is archived here")
        if looks := [values.line(settings[name], name, 64) for name in ("icon", "color") if settings.get(name)]:
            values.note("A board's icon and colour are left out", " ".join(looks))
        if workdir := values.text(settings.get("default_workdir"), "default_workdir").strip():
            folder = absolute(workdir)
            repository = repository_around(folder) if folder else None
            board.repository = str(repository or "")
            if repository is None:
                values.note("A board's default workdir is left out, as it is no git repository here", workdir)
        for what, detail in values.notes:
            self._report.note(what, f"board {slug}: {detail}" if detail else f"board {slug}")
        return board

    def _count(self) -> None:
        profiles, tenants, to = self._profiles, self._tenants, self.to
        self._new_profiles = [
            Profile(name=name, description=self._described.get(source, "")[:MAX_LINE])
            for source, name in profiles.given.items()
            if name not in profiles.existing
        ]
        self._new_tenants = [
            Tenant(slug=slug, name="" if source == slug else Values().line(source, "", 200))
            for source, slug in tenants.given.items()
            if slug not in tenants.existing
        ]
        for source, name in profiles.given.items():
            if name not in profiles.existing and source not in self._described:
                self._report.note("An assignee with no profile gets a placeholder, which has no engine", name)
            elif name in profiles.existing and source not in profiles.earlier:
                self._report.note("A profile that was already here stays as it is, and owns the cards", name)
        self._report.counts.update(
            board=len(self._new_boards),
            card=to.cards.count,
            link=to.links.count,
            comment=to.history.comments.count,
            event=to.history.events.count - to.cards.count,
            run=to.history.runs.count,
            attachment=to.history.attachments.count,
            profile=len(self._new_profiles),
            tenant=len(self._new_tenants),
        )
