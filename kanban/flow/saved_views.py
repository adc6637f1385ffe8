"""Naming a board's layout and filters, for every founder."""

from typing import Annotated
from urllib.parse import parse_qsl

from django.http import QueryDict
from pydantic import Field

from kanban.actor import Actor
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, FilledLine
from kanban.lifecycle.events import record_general
from kanban.models import SavedView
from kanban.queries.lookup import find_board
from kanban.queries.views import PARAMETERS, View

MOST_VIEWS = 50

ViewName = Annotated[FilledLine, Field(max_length=60), Arg("The view's name.", "view", "NAME", positional=True)]


class SaveView(Command):
    """Name a board's layout and filters, for every founder. A view that already has the name is replaced."""

    verb = "save-view"

    name: ViewName
    board: BoardSlug = None
    query: Annotated[
        str, Field(max_length=1500), Arg("What follows the ? in the board's address, such as view=list&status=blocked.")
    ] = ""

    def run(self, actor: Actor) -> Reply:
        board, asked = find_board(self.board, actor), self.query.removeprefix("?")
        if unknown := [name for name, _ in parse_qsl(asked, keep_blank_values=True) if name not in PARAMETERS]:
            raise UsageError(f"--query: a view has no {unknown[0][:70]!r}. Choose from: {', '.join(PARAMETERS)}.")
        query = View.read(QueryDict(asked)).query
        if board.saved_views.exclude(name=self.name).count() >= MOST_VIEWS:
            raise RefusalError(f"Board {board.slug} has {MOST_VIEWS} saved views. Remove one with delete-view.")
        SavedView.objects.update_or_create(board=board, name=self.name, defaults={"query": query})
        record_general(board, actor, "view_saved", name=self.name)
        return Reply(f"Saved view {self.name}.", {"board": board.slug, "name": self.name, "query": query})


class DeleteView(Command):
    """Delete a saved view. No card changes."""

    verb = "delete-view"

    name: ViewName
    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        if not board.saved_views.filter(name=self.name).delete()[0]:
            known = ", ".join(board.saved_views.values_list("name", flat=True)) or "none"
            raise NotFoundError(f"Board {board.slug} has no view {self.name}. Its views are: {known}.")
        record_general(board, actor, "view_deleted", name=self.name)
        return Reply(f"Deleted view {self.name}.", {"board": board.slug, "name": self.name})
