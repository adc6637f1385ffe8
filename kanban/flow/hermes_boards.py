"""Boards, as `cockpit kanban boards` has them. Its current board is a setting of this data folder's command line."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from django.db import transaction
from django.db.models import Count

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow import board_life, boards, fields, workspaces
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug
from kanban.folders import home
from kanban.models import Board, Card
from kanban.queries import documents, texts
from kanban.queries.lookup import find_board


def current_board() -> str:
    """Empty if none was chosen, or it has been archived."""
    with suppress(FileNotFoundError):
        chosen = Board.objects.filter(slug=_choice().read_text(), archived=False)
        return chosen.values_list("slug", flat=True).first() or ""
    return ""


def _choice() -> Path:
    return home() / "current-board"


class SwitchBoard(Command):
    """Choose the board that `cockpit kanban` uses without --board or HERMES_KANBAN_BOARD."""

    group = "kanban"
    verb = "switch-board"

    slug: fields.Slug

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        if board.archived:
            raise RefusalError(f"Board {board.slug} is archived. `cockpit flow restore-board` brings it back.")
        transaction.on_commit(lambda: _choice().write_text(board.slug))
        return Reply(f"The current board is now {board.slug}.", {"slug": board.slug})


class CreateBoard(boards.CreateBoard):
    """Make a board. If it exists, only --switch and --default-workdir apply."""

    group = "kanban"

    switch: Annotated[bool, Arg("Make it the current board.")] = False
    default_workdir: Annotated[
        fields.AbsolutePath | None, Arg("The git repository that its worktrees come from.", metavar="PATH")
    ] = None

    def inspect(self, actor: Actor) -> None:
        for step in self._further_steps():
            step.inspect(actor)

    def run(self, actor: Actor) -> Reply:
        name = self.name or self.slug.replace("-", " ").replace("_", " ").title()
        made = boards.CreateBoard(slug=self.slug, name=name, description=self.description).run(actor)
        return Reply(" ".join([made.text, *(step.run(actor).text for step in self._further_steps())]), made.data)

    def _further_steps(self) -> list[Command]:
        steps: list[Command] = [SwitchBoard(slug=self.slug)] if self.switch else []
        if self.default_workdir:
            steps.append(workspaces.SetDefaultWorkdir(slug=self.slug, path=self.default_workdir))
        return steps


class RenameBoard(Command):
    """Change the name that people see. A board's slug never changes."""

    group = "kanban"
    verb = "rename-board"

    slug: fields.Slug
    name: Annotated[fields.FilledLine, Arg("Its new name.", positional=True)]

    def run(self, actor: Actor) -> Reply:
        return boards.SetBoard(slug=self.slug, name=self.name).run(actor)


class RemoveBoard(board_life.DeleteBoard):
    """Archive a board, or with --delete, which `boards delete` implies, delete it for good.

    `cockpit flow restore-board` brings an archived board back.
    """

    group = "kanban"
    verb = "remove-board"

    delete: Annotated[bool, Arg("Delete it with its cards, history and logs.")] = False

    def inspect(self, actor: Actor) -> None:
        if self.delete:
            super().inspect(actor)
        elif self.unmerged or self.files:
            raise UsageError("Archiving keeps everything. Leave out --unmerged and --files, or add --delete.")

    def run(self, actor: Actor) -> Reply:
        return super().run(actor) if self.delete else board_life.ArchiveBoard(slug=self.slug).run(actor)


class ShowBoard(Command):
    """Show the board that commands use by default."""

    group = "kanban"
    verb = "show-board"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        counts = dict(board.cards.values_list("status").annotate(n=Count("*")).order_by())
        document = _board_document(board, counts, is_current=True)
        return Reply(texts.board_page(document), document)


class ListBoards(Command):
    """List the boards, with their cards by status. A star marks the one that commands use by default."""

    group = "kanban"
    verb = "boards"
    writes = False

    board: BoardSlug = None
    include_archived: Annotated[bool, Arg("Include archived boards.", "all")] = False

    def run(self, actor: Actor) -> Reply:
        current = find_board(self.board, actor) if self.board else None
        with suppress(RefusalError):
            current = current or find_board(None, actor)
        counts = defaultdict[str, dict[str, int]](dict)
        for slug, status, count in Card.objects.values_list("board", "status").annotate(n=Count("*")).order_by():
            counts[slug][status] = count
        shown = Board.objects.all() if self.include_archived else Board.objects.filter(archived=False)
        listed = [_board_document(board, counts[board.slug], board == current) for board in shown]
        return Reply(texts.board_table(listed), listed)


def _board_document(board: Board, counts: dict[str, int], is_current: bool) -> documents.Document:
    return {
        "slug": board.slug,
        "name": board.name,
        "description": board.description,
        "icon": "",
        "color": "",
        "default_workdir": board.repository or board.default_workspace.partition(":")[2] or None,
        "created_at": documents.epoch(board.created_at),
        "archived": board.archived,
        "db_path": None,
        "is_current": is_current,
        "counts": dict(sorted(counts.items())),
        "total": sum(counts.values()),
        "paused": board.paused,
        "workspace": board.default_workspace,
        "reviewer": board.reviewer_id,
        "orchestrator": board.orchestrator_id,
        "verify": board.verify or None,
    }
